#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/platform/file.h"
#include "ortune/context.h"

namespace ortune {

/// The lines of a text file as valid UTF-8, without their endings (LF, CRLF, or CR throughout).
class LineReader {
 public:
  enum class Doubt { blank, carriage_return, quote };

  /// `-` is standard input.
  LineReader(Context context, const std::filesystem::path& path);

  std::optional<std::string> next();
  /// Of the line that next() gave last.
  [[nodiscard]] std::size_t number() const { return line_; }
  /// Throws an Error about that line, or about an earlier one.
  [[noreturn]] void reject(std::string cause, std::string hint,
                           std::optional<std::size_t> number = {}) const;
  /// Warns that a line may not have been read as it was meant, once for each `kind`.
  void doubt(Doubt kind, std::string_view what, std::optional<std::size_t> number = {});
  void doubt_blank() {
    doubt(Doubt::blank, "is blank; such rows count as empty texts, so that rows line up");
  }
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  enum class Encoding { utf8, utf16_little, utf16_big };

  bool read_more();
  void detect_format();
  void decode();
  void check(const std::string& line) const;

  Context context_;
  std::string name_;
  platform::File file_;
  Encoding encoding_ = Encoding::utf8;
  char ending_ = '\n';
  bool started_ = false;
  bool at_end_ = false;
  std::set<Doubt> told_;
  std::string raw_;   ///< Read, but not decoded yet.
  std::string text_;  ///< Decoded; given out up to `offset_`.
  std::size_t offset_ = 0;
  std::size_t line_ = 0;
};

}  // namespace ortune
