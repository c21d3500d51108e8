#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/table.h"

namespace ortune {

using TokenIds = std::vector<std::int32_t>;

/// Tokens in UTF-8 and their ids. They share one buffer and a flat table, because allocating a
/// quarter of a million of them one by one would dominate a short run.
class Vocabulary {
 public:
  void add(std::string_view token, std::int32_t id);
  /// Call after the last add() and before any look-up. Of equal tokens, the last counts.
  void index();
  /// Serialisation, as in Table.
  void append_to(std::string& bytes) const;
  static Vocabulary take(std::string_view& bytes, const std::shared_ptr<const void>& owner);

  [[nodiscard]] std::optional<std::int32_t> find(std::string_view token) const;
  /// Speeds up a find() that comes soon: a large table is rarely in the cache.
  void prefetch(std::string_view token) const;
  [[nodiscard]] std::optional<std::string_view> token(std::int32_t id) const;
  /// Appends the `<0xNN>` token of each byte. False, with nothing appended, if one is missing.
  bool spell_bytes(std::string_view bytes, TokenIds& ids) const;

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  /// The length of the longest token, in bytes.
  [[nodiscard]] std::size_t longest() const { return longest_; }
  /// The entries that are plain lower-case words, sorted and without a word-start mark.
  [[nodiscard]] std::vector<std::string> plain_words() const;

 private:
  struct Entry {
    std::uint32_t start;
    std::uint32_t length;
    std::int32_t id;
  };
  struct Slot {
    std::uint64_t key = 0;  ///< 0 in a free slot.
    std::uint32_t entry = 0;
    std::int32_t id = 0;
  };
  [[nodiscard]] std::string_view text_of(const Entry& entry) const;
  /// The slot that holds `token`, or the free one where it belongs.
  [[nodiscard]] std::size_t slot_of(std::string_view token, std::uint64_t key) const;
  [[nodiscard]] std::size_t home_of(std::uint64_t key) const;

  std::vector<char> added_text_;
  std::vector<Entry> added_;
  Table<char> text_;
  Table<Entry> entries_;  ///< By id.
  Table<Slot> slots_;
  std::size_t longest_ = 0;
};

}  // namespace ortune
