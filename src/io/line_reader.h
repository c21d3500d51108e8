#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/text_decoder.h"
#include "io/chunk_reader.h"
#include "ortune/context.h"

namespace ortune {

/// The lines of a text file as valid UTF-8, without their endings (LF, CRLF or CR).
class LineReader {
 public:
  /// `name` is the file as messages call it.
  LineReader(Context context, Chunks chunks, std::string name);

  std::optional<std::string> next();
  /// The number of the line that next() returned last.
  [[nodiscard]] std::size_t number() const { return line_; }
  /// What that line ended with: CR alone, or else LF.
  [[nodiscard]] char ending() const { return ending_.value_or('\n'); }
  /// Marks this line as the end of a row. Throws if some rows end in CR and others in LF, because
  /// programs disagree on how many rows such a file has.
  void end_row();

  /// Throws an Error about that line, or about an earlier one.
  [[noreturn]] void reject(std::string cause, std::string hint,
                           std::optional<std::size_t> number = {}) const;
  /// Warns of the first row that has no text.
  void note_empty(std::string_view how, std::size_t number);

 private:
  bool read_more();
  std::size_t find_ending();
  void check(const std::string& line) const;

  Context context_;
  std::string name_;
  Chunks chunks_;
  std::string start_;  ///< The file's first bytes.
  std::optional<TextDecoder> decoder_;
  bool at_end_ = false;
  std::string text_;  ///< Consumed up to `offset_`.
  std::size_t offset_ = 0;
  std::size_t line_ = 0;
  std::optional<char> ending_;  ///< Unset at the end of the file.
  std::optional<char> row_ending_;
  std::size_t last_row_ = 0;
  bool noted_empty_ = false;
};

}  // namespace ortune
