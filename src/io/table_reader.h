#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/line_reader.h"

namespace ortune {

/// One column of a CSV or TSV file whose first row names the columns. A row that does not fit is an
/// error: a stray separator would otherwise cut a text short unnoticed.
class TableReader {
 public:
  /// An empty `column` means the one called `text`. `separator` is for a header that shows none.
  TableReader(std::string column, char separator)
      : column_(std::move(column)), separator_(separator) {}

  std::optional<std::string> next(LineReader& lines);

 private:
  using Row = std::vector<std::string>;

  bool read_header(LineReader& lines);
  [[nodiscard]] Row split_row(std::string line, LineReader& lines) const;

  std::string column_;
  char separator_;
  std::size_t width_ = 0;  ///< 0 until the header has been read.
  std::size_t index_ = 0;
};

}  // namespace ortune
