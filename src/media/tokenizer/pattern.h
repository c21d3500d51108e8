#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "media/tokenizer/regex.h"

namespace ortune {

/// What a `Split` or `Replace` step looks for: a string or a regular expression.
class Pattern {
 public:
  explicit Pattern(const Json& config);

  [[nodiscard]] std::vector<Match> find_all(std::u32string_view text) const;
  /// Replaces all matches. Returns false if the text's first character is dropped. `tokenizers`
  /// aligns `content` with the last character of a match.
  bool replace(std::u32string& text, std::u32string_view content) const;
  /// Whether each character alone decides if it matches.
  [[nodiscard]] bool is_local() const { return literal_.size() == 1; }

 private:
  std::u32string literal_;
  std::optional<Regex> regex_;
};

}  // namespace ortune
