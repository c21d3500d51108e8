#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace ortune {

/// Words, end to end in one buffer.
struct Words {
  /// Makes a word of what was appended to `text` since the last one, if anything was.
  void close(bool opens_input);
  [[nodiscard]] std::u32string_view operator[](std::size_t index) const;

  std::u32string text;
  std::vector<std::size_t> ends;
  bool first_opens_input = false;  ///< Nothing came before the first word in the caller's text.
};

/// The `pre_tokenizer` of tokenizer.json.
class PreTokenizer {
 public:
  /// Appends to `result` the words that it makes of one word.
  using Step = std::function<void(std::u32string_view word, bool opens_input, Words& result)>;

  explicit PreTokenizer(const Json& config);
  [[nodiscard]] Words split(std::u32string_view text, bool opens_input) const;
  /// Whether cutting a text short can change only the words next to the cut.
  [[nodiscard]] bool is_local() const { return local_; }

 private:
  void add(const Json& config);

  std::vector<Step> steps_;
  bool local_ = true;
};

}  // namespace ortune
