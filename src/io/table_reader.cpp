#include "io/table_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/strings.h"

namespace ortune {
namespace {

bool has_only_spaces(std::string_view text) {
  return text.find_first_not_of(' ') == std::string_view::npos;
}

std::optional<std::string> next_filled(LineReader& lines) {
  auto line = lines.next();
  while (line && has_only_spaces(*line)) line = lines.next();
  return line;
}

/// Detects the separator: a tab if one is expected and present, or else the first comma, tab or
/// semicolon outside quotes. Spreadsheets write semicolons where the comma is the decimal mark.
char separator_of(std::string_view header, char usual) {
  if (usual == '\t' && contains(header, "\t")) return usual;
  bool quoted = false;
  for (const char c : header) {
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == ',' || c == '\t' || c == ';')) return c;
  }
  return usual;
}

}  // namespace

const char* TableReader::quote_hint() const {
  if (!quoting_) return "if its cells are quoted, pass `--input-format csv`";
  if (separator_ == '\t') {
    return "if the file's quotes are part of its texts, pass `--input-format tabs`; if it quotes "
           "cells, save it with commas, or as JSON Lines";
  }
  return "put a text that has a separator, a quote or a line break in double quotes, and double "
         "the quotes in it";
}

bool TableReader::could_be_row(const std::string& line) const {
  return has_only_spaces(line) || std::cmp_equal(std::ranges::count(line, separator_) + 1, width_);
}

/// Reads from just inside the opening quote to just past the closing one, taking more lines if need
/// be.
std::string TableReader::read_quoted(std::string& line, std::size_t& at, LineReader& lines) {
  constexpr std::size_t kLongest = std::size_t{16} << 20U;
  std::string cell;
  const std::size_t opened = lines.number();
  while (true) {
    const std::size_t quote = line.find('"', at);
    cell.append(line, at, quote - at);
    if (quote == std::string::npos) {
      cell += lines.ending();
      auto more = cell.size() < kLongest ? lines.next() : std::nullopt;
      if (!more) lines.reject("its quote is never closed", quote_hint(), opened);
      line = std::move(*more);
      lines_fit_ = lines_fit_ && could_be_row(line);
      at = 0;
      continue;
    }
    at = quote + 1;
    if (at == line.size() || line[at] != '"') return cell;
    cell += line[at++];
  }
}

TableReader::Row TableReader::split_row(std::string line, LineReader& lines) {
  row_line_ = lines.number();
  lines_fit_ = could_be_row(line);
  Row row;
  for (std::size_t at = 0; at <= line.size(); ++at) {
    if (padded_ && !row.empty() && at < line.size() && line[at] == ' ') ++at;
    if (quoting_ && at < line.size() && line[at] == '"') {
      row.push_back(read_quoted(line, ++at, lines));
      if (at < line.size() && line[at] != separator_) {
        lines.reject("a quoted cell goes on after its closing quote", quote_hint(), row_line_);
      }
    } else {
      const std::size_t end = std::min(line.find(separator_, at), line.size());
      row.push_back(line.substr(at, end - at));
      at = end;
    }
  }
  lines.end_row();
  return row;
}

std::size_t TableReader::find_column(const Row& names, const std::string& column,
                                     const LineReader& lines, const char* hint) {
  auto found = std::ranges::find(names, column);
  if (found == names.end()) found = std::ranges::find(names, ascii_lower(column), ascii_lower);
  if (found == names.end()) {
    lines.reject(fmt::format("it names no column `{}`, only {}", column, quoted_list(names)), hint);
  }
  if (std::ranges::count(names, *found) > 1) {
    lines.reject(fmt::format("it names the column `{}` twice", *found), "rename one of them");
  }
  return static_cast<std::size_t>(found - names.begin());
}

bool TableReader::read_header(LineReader& lines) {
  auto line = next_filled(lines);
  const bool declared = line && line->size() == 5 && line->starts_with("sep=");  // Excel's.
  if (declared) {
    separator_ = line->back();
    line = next_filled(lines);
  }
  if (!line) return false;
  if (!declared && quoting_) separator_ = separator_of(*line, separator_);
  const std::size_t first = line->find(separator_);
  padded_ = first != std::string::npos && (*line)[first + 1] == ' ';
  Row names = split_row(*line, lines);
  header_line_ = row_line_;
  for (std::string& name : names) name = trim(name);
  index_ = find_column(
      names, column_, lines,
      "name the column with `--field`, or delete any rows above the names; for one text "
      "a line and no header, pass `--input-format text`");
  for (const std::string& column : kept_columns_) {
    kept_indices_.push_back(find_column(names, column, lines, "pass one of those to `--keep`"));
  }
  width_ = names.size();
  label_index_ =
      static_cast<std::size_t>(std::ranges::find(names, "label", ascii_lower) - names.begin());
  return true;
}

std::optional<TableReader::Row> TableReader::read_row(LineReader& lines) {
  const std::size_t expected = lines.number() + 1;
  auto line = next_filled(lines);
  if (!line) return std::nullopt;
  // A spreadsheet writes an empty cell as a blank line, so skipping it would shift every later row.
  if (width_ == 1 && lines.number() != expected) {
    lines.reject("it is blank, which in a file of one column could be an empty row or no row",
                 "delete it, or write `\"\"` there for an empty text", expected);
  }
  Row row = split_row(std::move(*line), lines);
  // Many programs write tabs with no quoting, so a stray quote may have swallowed rows.
  if (separator_ == '\t' && lines.number() > row_line_ && lines_fit_) {
    lines.reject(fmt::format("it opens a quote that line {} closes, so those lines may be one row "
                             "or several",
                             lines.number()),
                 quote_hint(), row_line_);
  }
  if (row.size() != width_) {
    lines.reject(
        fmt::format("it has {}, and the header has {}", counted(std::ssize(row), "cell"), width_),
        quote_hint(), row_line_);
  }
  return row;
}

/// Reads up to the next non-empty row. Empty rows at the end are dropped, because a spreadsheet
/// writes bare separators for every row that was ever formatted.
void TableReader::read_ahead(LineReader& lines) {
  std::size_t skipped = 0;
  std::size_t first = 0;
  while (auto row = read_row(lines)) {
    if (first == 0) first = row_line_;
    if (width_ > 1 && std::ranges::all_of(*row, has_only_spaces)) {
      ++skipped;
      continue;
    }
    std::string& text = (*row)[index_];
    if (width_ > 1 && (skipped > 0 || has_only_spaces(text))) {
      lines.note_empty(fmt::format("has nothing in `{}`", column_), first);
    }
    ++rows_;
    any_text_ = any_text_ || !has_only_spaces(text);
    empty_rows_ = skipped;
    if (label_index_ < width_) held_label_ = (*row)[label_index_];
    for (const std::size_t index : kept_indices_) held_kept_.push_back((*row)[index]);
    held_ = std::move(text);
    return;
  }
  if (width_ > 1 && rows_ > 0 && !any_text_) {
    lines.reject(fmt::format("its column `{}` is empty in every row", column_),
                 "name the column that holds the texts with `--field`", header_line_);
  }
}

std::optional<std::string> TableReader::next(LineReader& lines) {
  if (width_ == 0 && !read_header(lines)) return std::nullopt;
  if (!held_) read_ahead(lines);
  label_ = empty_rows_ == 0 ? std::exchange(held_label_, {}) : std::string();
  kept_ = empty_rows_ == 0 ? std::exchange(held_kept_, {}) : Row();
  kept_.resize(kept_indices_.size());
  if (empty_rows_ == 0) return std::exchange(held_, std::nullopt);
  --empty_rows_;
  return "";
}

}  // namespace ortune
