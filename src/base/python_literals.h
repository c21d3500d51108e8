#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ortune {

/// Reads the names, numbers and strings of Python's syntax, which models' files hold as `repr` or
/// as Jinja. Each call passes over spaces first. What follows a failure is unspecified, except that
/// take() and name() then consume nothing else.
class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : rest_(text) {}

  /// Whether the text goes on with `word`.
  bool take(std::string_view word);
  /// Empty if there is none.
  std::string_view name();
  /// A whole number from 0 up.
  std::optional<std::int64_t> number();
  /// In either kind of quotes, as UTF-8.
  std::optional<std::string> string();

  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view take_while(std::string_view characters);
  bool read_escape(std::string& text);

  std::string_view rest_;
};

}  // namespace ortune
