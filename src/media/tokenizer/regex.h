#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

struct pcre2_real_code_32;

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
  std::shared_ptr<pcre2_real_code_32> code_;
};

}  // namespace ortune
