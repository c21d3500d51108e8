#include <algorithm>
#include <bit>
#include <functional>
#include <queue>
#include <span>

#include "media/tokenizer/token_model.h"
#include "media/tokenizer/tokenizer_file.h"
#include "media/tokenizer/unsupported.h"

namespace ortune {
namespace {

std::uint64_t pair_key(std::int32_t left, std::int32_t right) {
  return (static_cast<std::uint64_t>(left) << 32U) | static_cast<std::uint32_t>(right);
}

/// The slot that holds `pair`, or the free one where it belongs.
std::size_t slot_for(std::span<const Merge> slots, std::uint64_t pair) {
  constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  for (std::size_t i = (pair * kGoldenRatio) >> 32U;; ++i) {
    i &= slots.size() - 1;
    if (slots[i].pair == pair || slots[i].pair == Merge::kFree) return i;
  }
}

/// Byte-pair encoding: starts from characters, and joins neighbours in the order of `merges`.
class Bpe final : public TokenModel {
 public:
  explicit Bpe(TokenizerFile& file) : TokenModel(file.vocabulary), merges_(file.merge_slots) {
    const Json& config = file.config.at("model");
    if (optional_member<double>(config, "dropout").value_or(0) != 0) {
      refuse_part("model", "BPE with dropout");
    }
    if (!config.at("merges").is_array()) reject_tokenizer("`merges` is not a list");
    prefix_ = optional_member<std::string>(config, "continuing_subword_prefix").value_or("");
    suffix_ = optional_member<std::string>(config, "end_of_word_suffix").value_or("");
    unknown_ = optional_member<std::string>(config, "unk_token");
    fuse_unknown_ = optional_member<bool>(config, "fuse_unk").value_or(false);
    byte_fallback_ = optional_member<bool>(config, "byte_fallback").value_or(false);
    whole_words_first_ = optional_member<bool>(config, "ignore_merges").value_or(false);

    if (!merges_.empty()) return;
    std::vector<Merge> slots(std::bit_ceil((2 * file.merges.size()) + 1));
    for (std::uint32_t rank = 0; const auto& [left, right] : file.merges) {
      const std::string joined = left + right.substr(std::min(prefix_.size(), right.size()));
      const std::uint64_t key = pair_key(require(left, "merges"), require(right, "merges"));
      slots[slot_for(slots, key)] = {key, rank++, require(joined, "merges")};
    }
    file.merge_slots = merges_ = Table(std::move(slots));
  }

  void encode(std::string_view word, TokenIds& ids) const override {
    if (const auto id = whole_words_first_ ? vocabulary().find(word) : std::nullopt) {
      ids.push_back(*id);
      return;
    }
    const std::size_t first = ids.size();
    append_characters(word, ids);
    merge(ids, first);
  }

 private:
  [[nodiscard]] std::int32_t require(std::string_view token, std::string_view user) const {
    if (const auto id = vocabulary().find(token)) return *id;
    reject_tokenizer(fmt::format("`{}` needs `{:.40}`, which `vocab` lacks", user, token));
  }

  [[nodiscard]] const Merge* merge_of(std::int32_t left, std::int32_t right) const {
    const Merge& slot = merges_[slot_for(merges_, pair_key(left, right))];
    return slot.pair == Merge::kFree ? nullptr : &slot;
  }

  void append_characters(std::string_view word, TokenIds& ids) const {
    // As in `tokenizers`, an unknown token is emitted only after any byte fallback tokens that
    // follow.
    bool waiting = false;
    const auto flush = [&] {
      if (waiting && unknown_) ids.push_back(require(*unknown_, "unk_token"));
      waiting = false;
    };
    std::string token;
    for (std::size_t start = 0; start < word.size();) {
      const std::size_t end = next_character(word, start);
      token.clear();
      if (start > 0) token += prefix_;
      token += word.substr(start, end - start);
      if (end == word.size()) token += suffix_;
      start = end;
      if (const auto id = vocabulary().find(token)) {
        flush();
        ids.push_back(*id);
        continue;
      }
      if (byte_fallback_ && vocabulary().spell_bytes(token, ids)) continue;
      if (!fuse_unknown_) flush();
      waiting = true;
    }
    flush();
  }

  /// Merges the ids from `first` on, in place.
  void merge(TokenIds& ids, std::size_t first) const {
    constexpr std::int32_t kGone = -1;
    const auto symbols = std::span(ids).subspan(first);
    const std::size_t none = symbols.size();
    if (symbols.size() < 2) return;
    struct Links {
      std::size_t previous;
      std::size_t next;
    };
    std::vector<Links> links(symbols.size());
    // A heap of ranks and positions keeps a very long word from taking quadratic time.
    using Candidate = std::pair<std::uint32_t, std::size_t>;
    std::vector<Candidate> storage;
    storage.reserve(2 * symbols.size());
    std::priority_queue queue(std::greater<>(), std::move(storage));
    const auto merge_at = [&](std::size_t i) -> const Merge* {
      if (i == none || symbols[i] == kGone || links[i].next == none) return nullptr;
      return merge_of(symbols[i], symbols[links[i].next]);
    };
    const auto offer = [&](std::size_t i) {
      if (const Merge* found = merge_at(i)) queue.emplace(found->rank, i);
    };
    for (std::size_t i = 0; i < symbols.size(); ++i) {
      links[i] = {.previous = i == 0 ? none : i - 1, .next = i + 1};
      offer(i);
    }
    while (!queue.empty()) {
      const auto [rank, i] = queue.top();
      queue.pop();
      const Merge* found = merge_at(i);
      if (found == nullptr || found->rank != rank) continue;
      symbols[i] = found->id;
      symbols[links[i].next] = kGone;
      links[i].next = links[links[i].next].next;
      if (links[i].next != none) links[links[i].next].previous = i;
      offer(links[i].previous);
      offer(i);
    }
    ids.resize(ids.size() - std::ranges::remove(symbols, kGone).size());
  }

  Table<Merge> merges_;
  std::string prefix_;
  std::string suffix_;
  std::optional<std::string> unknown_;
  bool fuse_unknown_ = false;
  bool byte_fallback_ = false;
  bool whole_words_first_ = false;
};

}  // namespace

std::shared_ptr<const TokenModel> make_bpe(TokenizerFile& file) {
  return std::make_shared<Bpe>(file);
}

}  // namespace ortune
