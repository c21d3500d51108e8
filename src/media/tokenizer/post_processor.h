#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/json.h"
#include "media/tokenizer/vocabulary.h"

namespace ortune {

struct Encoding {
  TokenIds ids;
  TokenIds type_ids;  ///< One for each id.
  bool truncated = false;
};

/// Where special tokens go around one text or two.
struct Template {
  enum class Source { special, first, second };
  struct Part {
    Source source = Source::special;
    std::int32_t type_id = 0;
    std::int32_t id = 0;  ///< Of a special token.

    friend bool operator==(const Part&, const Part&) = default;
  };

  [[nodiscard]] std::size_t special_tokens() const { return count(Source::special); }
  [[nodiscard]] std::size_t count(Source source) const;
  [[nodiscard]] Encoding fill(std::span<const std::int32_t> first,
                              std::span<const std::int32_t> second = {}) const;

  /// Whether `ids` start and end as fill() makes those of one text.
  [[nodiscard]] bool frames(std::span<const std::int32_t> ids) const;

  std::vector<Part> parts;

  friend bool operator==(const Template&, const Template&) = default;
};

/// The `post_processor` of tokenizer.json.
struct PostProcessor {
  explicit PostProcessor(const Json& config);

  Template single;
  Template pair;

  friend bool operator==(const PostProcessor&, const PostProcessor&) = default;

 private:
  void add(const Json& config);
};

}  // namespace ortune
