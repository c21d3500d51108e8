#include "tasks/text/tokenizer/vocabulary.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>

#include "tasks/text/tokenizer/unsupported.h"

namespace ortune {
namespace {

std::uint32_t hash_of(std::string_view token) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>()(token));
}

}  // namespace

void Vocabulary::add(std::string_view token, std::int32_t id) {
  if (text_.size() + token.size() > std::numeric_limits<std::uint32_t>::max()) {
    reject_tokenizer("its vocabulary is larger than 4 GB");
  }
  entries_.push_back({.start = static_cast<std::uint32_t>(text_.size()),
                      .length = static_cast<std::uint32_t>(token.size()),
                      .id = id});
  text_ += token;
  longest_ = std::max(longest_, token.size());
}

void Vocabulary::index() {
  if (!std::ranges::is_sorted(entries_, {}, &Entry::id)) {
    std::ranges::sort(entries_, {}, &Entry::id);
  }
  slots_.assign(std::bit_ceil((2 * entries_.size()) + 1), {});
  for (std::uint32_t number = 0; const Entry& entry : entries_) {
    const std::uint32_t hash = hash_of(text_of(entry));
    slots_[slot_of(text_of(entry), hash)] = {.hash = hash, .entry = ++number};
  }
}

std::string_view Vocabulary::text_of(const Entry& entry) const {
  return std::string_view(text_).substr(entry.start, entry.length);
}

std::size_t Vocabulary::slot_of(std::string_view token, std::uint32_t hash) const {
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t i = hash & mask;; i = (i + 1) & mask) {
    const Slot& slot = slots_[i];
    if (slot.entry == 0 || (slot.hash == hash && text_of(entries_[slot.entry - 1]) == token)) {
      return i;
    }
  }
}

std::optional<std::int32_t> Vocabulary::find(std::string_view token) const {
  const Slot& slot = slots_[slot_of(token, hash_of(token))];
  if (slot.entry == 0) return std::nullopt;
  return entries_[slot.entry - 1].id;
}

std::optional<std::string_view> Vocabulary::token(std::int32_t id) const {
  // Ids nearly always count up from 0.
  const auto index = static_cast<std::size_t>(id);
  if (index < entries_.size() && entries_[index].id == id) return text_of(entries_[index]);
  const auto entry = std::ranges::lower_bound(entries_, id, {}, &Entry::id);
  if (entry == entries_.end() || entry->id != id) return std::nullopt;
  return text_of(*entry);
}

bool Vocabulary::spell_bytes(std::string_view bytes, TokenIds& ids) const {
  const std::size_t before = ids.size();
  for (const char byte : bytes) {
    const auto id = find(fmt::format("<0x{:02X}>", static_cast<unsigned char>(byte)));
    if (!id) {
      ids.resize(before);
      return false;
    }
    ids.push_back(*id);
  }
  return true;
}

std::vector<std::string> Vocabulary::plain_words() const {
  std::vector<std::string> words;
  // Where a vocabulary marks the start of a word, its other entries are only fragments.
  for (const std::string_view mark : {"Ġ", "▁", ""}) {
    for (const Entry& entry : entries_) {
      if (entry.length <= mark.size() || !text_of(entry).starts_with(mark)) continue;
      const std::string_view word = text_of(entry).substr(mark.size());
      if (std::ranges::all_of(word, [](char c) { return c >= 'a' && c <= 'z'; })) {
        words.emplace_back(word);
      }
    }
    if (!words.empty()) break;
  }
  std::ranges::sort(words);
  return words;
}

}  // namespace ortune
