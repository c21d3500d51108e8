#include "media/tokenizer/vocabulary.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <utility>

#include "media/tokenizer/unsupported.h"

namespace ortune {
namespace {

constexpr std::size_t kLongestInKey = 7;

/// A short token is its own key, so that finding it reads nothing but the slot. Never 0.
std::uint64_t key_of(std::string_view token) {
  if (token.size() > kLongestInKey) {
    return std::hash<std::string_view>()(token) | (std::uint64_t{1} << 63U);
  }
  std::uint64_t key = 1;
  for (const char byte : token) key = (key << 8U) | static_cast<unsigned char>(byte);
  return key;
}

}  // namespace

void Vocabulary::add(std::string_view token, std::int32_t id) {
  if (added_text_.size() + token.size() > std::numeric_limits<std::uint32_t>::max()) {
    reject_tokenizer("its vocabulary is larger than 4 GB");
  }
  added_.push_back({.start = static_cast<std::uint32_t>(added_text_.size()),
                    .length = static_cast<std::uint32_t>(token.size()),
                    .id = id});
  added_text_.insert(added_text_.end(), token.begin(), token.end());
  longest_ = std::max(longest_, token.size());
}

void Vocabulary::index() {
  if (!std::ranges::is_sorted(added_, {}, &Entry::id)) std::ranges::sort(added_, {}, &Entry::id);
  text_ = Table(std::exchange(added_text_, {}));
  entries_ = Table(std::exchange(added_, {}));
  std::vector<Slot> empty(std::bit_ceil((2 * entries_.size()) + 1));
  const std::span slots(empty);
  slots_ = Table(std::move(empty));
  constexpr std::size_t kAhead = 8;
  for (std::uint32_t i = 0; i < entries_.size(); ++i) {
    if (i + kAhead < entries_.size()) prefetch(text_of(entries_[i + kAhead]));
    const std::string_view token = text_of(entries_[i]);
    const std::uint64_t key = key_of(token);
    slots[slot_of(token, key)] = {.key = key, .entry = i, .id = entries_[i].id};
  }
}

void Vocabulary::append_to(std::string& bytes) const {
  text_.append_to(bytes);
  entries_.append_to(bytes);
  slots_.append_to(bytes);
  Table(std::vector{longest_}).append_to(bytes);
}

Vocabulary Vocabulary::take(std::string_view& bytes, const std::shared_ptr<const void>& owner) {
  Vocabulary vocabulary;
  vocabulary.text_ = Table<char>::take(bytes, owner);
  vocabulary.entries_ = Table<Entry>::take(bytes, owner);
  vocabulary.slots_ = Table<Slot>::take(bytes, owner);
  vocabulary.longest_ = Table<std::size_t>::take(bytes, owner)[0];
  return vocabulary;
}

std::string_view Vocabulary::text_of(const Entry& entry) const {
  return {text_.data() + entry.start, entry.length};
}

std::size_t Vocabulary::home_of(std::uint64_t key) const {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return static_cast<std::size_t>(((key ^ (key >> 32U)) * kGoldenRatio) >> 32U) &
         (slots_.size() - 1);
}

std::size_t Vocabulary::slot_of(std::string_view token, std::uint64_t key) const {
  for (std::size_t i = home_of(key);; i = (i + 1) & (slots_.size() - 1)) {
    const Slot& slot = slots_[i];
    if (slot.key == 0) return i;
    if (slot.key != key) continue;
    if (token.size() <= kLongestInKey || text_of(entries_[slot.entry]) == token) return i;
  }
}

void Vocabulary::prefetch(std::string_view token) const {
  __builtin_prefetch(&slots_[home_of(key_of(token))]);
}

std::optional<std::int32_t> Vocabulary::find(std::string_view token) const {
  const Slot& slot = slots_[slot_of(token, key_of(token))];
  if (slot.key == 0) return std::nullopt;
  return slot.id;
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
