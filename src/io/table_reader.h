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
  /// `separator` is used if the header has none. Without `quoting`, quotes have no special meaning.
  TableReader(std::string column, std::vector<std::string> kept, char separator, bool quoting)
      : column_(std::move(column)),
        kept_columns_(std::move(kept)),
        separator_(separator),
        quoting_(quoting) {}

  std::optional<std::string> next(LineReader& lines);
  /// The cell in the column `label` of the row that next() returned last; empty if there is none.
  [[nodiscard]] const std::string& label() const { return label_; }
  /// That row's cell in each of the columns `kept`.
  [[nodiscard]] const std::vector<std::string>& kept() const { return kept_; }

 private:
  using Row = std::vector<std::string>;

  bool read_header(LineReader& lines);
  static std::size_t find_column(const Row& names, const std::string& column,
                                 const LineReader& lines, const char* hint);
  std::optional<Row> read_row(LineReader& lines);
  Row split_row(std::string line, LineReader& lines);
  std::string read_quoted(std::string& line, std::size_t& at, LineReader& lines);
  void read_ahead(LineReader& lines);
  [[nodiscard]] const char* quote_hint() const;
  [[nodiscard]] bool could_be_row(const std::string& line) const;

  std::string column_;
  Row kept_columns_;
  std::vector<std::size_t> kept_indices_;
  char separator_;
  bool quoting_;
  bool padded_ = false;    ///< A space follows each separator.
  std::size_t width_ = 0;  ///< 0 until the header has been read.
  std::size_t index_ = 0;
  std::size_t label_index_ = 0;  ///< `width_` if there is no such column.
  std::size_t header_line_ = 0;

  std::size_t row_line_ = 0;  ///< Where the row that was read last starts.
  bool lines_fit_ = true;     ///< Each of its lines could also be a row by itself.
  std::size_t rows_ = 0;
  bool any_text_ = false;
  std::size_t empty_rows_ = 0;  ///< Empty rows to return before `held_`.
  std::optional<std::string> held_;
  std::string held_label_;
  Row held_kept_;
  std::string label_;
  Row kept_;
};

}  // namespace ortune
