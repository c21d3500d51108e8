#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ortune {

struct Match {
  std::size_t start;
  std::size_t end;
};

/// A regular expression in Oniguruma's syntax, which `tokenizers` uses, run by PCRE2. What the two
/// read differently is rewritten or refused.
class Regex {
 public:
  explicit Regex(std::u32string_view expression);
  /// Throws Error if the expression backtracks without end.
  [[nodiscard]] std::vector<Match> find_all(std::u32string_view text) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace ortune
