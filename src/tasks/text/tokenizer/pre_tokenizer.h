#pragma once

#include <string_view>
#include <vector>

#include "base/json.h"

namespace ortune {

/// The `pre_tokenizer` of tokenizer.json. Every kind that it takes ends a word at white space.
class PreTokenizer {
 public:
  explicit PreTokenizer(const Json& config);
  [[nodiscard]] std::vector<std::u32string_view> split(std::u32string_view text) const;

 private:
  /// A word is a run of characters of one kind.
  enum class Kind { space, alone, word, symbol };
  Kind (*kind_of_)(char32_t) = nullptr;
};

}  // namespace ortune
