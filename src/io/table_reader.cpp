#include "io/table_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"

namespace ortune {
namespace {

constexpr const char* kQuoteHint =
    "put a text that has a separator, a quote or a line break in double quotes, and double the "
    "quotes in it";

std::optional<std::string> next_filled(LineReader& lines) {
  auto line = lines.next();
  while (line && line->find_first_not_of(' ') == std::string::npos) line = lines.next();
  return line;
}

/// `usual` if that is a tab and the header has one, and otherwise the first outside quotes.
/// Spreadsheets write semicolons where the comma is the decimal mark.
char separator_of(std::string_view header, char usual) {
  if (usual == '\t' && contains(header, "\t")) return usual;
  bool quoted = false;
  for (const char c : header) {
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == ',' || c == '\t' || c == ';')) return c;
  }
  return usual;
}

/// Reads from just inside the opening quote to just past the closing one, taking more lines if need
/// be.
std::string read_quoted(std::string& line, std::size_t& at, LineReader& lines) {
  constexpr std::size_t kLongest = std::size_t{16} << 20U;
  std::string cell;
  const std::size_t opened = lines.number();
  while (true) {
    const std::size_t quote = line.find('"', at);
    cell.append(line, at, quote - at);
    if (quote == std::string::npos) {
      auto more = cell.size() < kLongest ? lines.next() : std::nullopt;
      if (!more) {
        lines.reject("its quote is never closed", kQuoteHint, opened);
      }
      cell += '\n';
      line = std::move(*more);
      at = 0;
      continue;
    }
    at = quote + 1;
    if (at == line.size() || line[at] != '"') return cell;
    cell += line[at++];
  }
}

}  // namespace

TableReader::Row TableReader::split_row(std::string line, LineReader& lines) const {
  Row row;
  for (std::size_t at = 0; at <= line.size(); ++at) {
    if (at < line.size() && line[at] == '"') {
      row.push_back(read_quoted(line, ++at, lines));
      if (at < line.size() && line[at] != separator_) {
        lines.reject("a quoted cell goes on after its closing quote", kQuoteHint);
      }
    } else {
      const std::size_t end = std::min(line.find(separator_, at), line.size());
      row.push_back(line.substr(at, end - at));
      at = end;
    }
  }
  return row;
}

bool TableReader::read_header(LineReader& lines) {
  auto line = next_filled(lines);
  const bool declared = line && line->size() == 5 && line->starts_with("sep=");  // Excel's.
  if (declared) {
    separator_ = line->back();
    line = next_filled(lines);
  }
  if (!line) return false;
  if (!declared) separator_ = separator_of(*line, separator_);
  Row names = split_row(*line, lines);
  for (std::string& name : names) name = trim(name);
  const std::string wanted = column_.empty() ? "text" : column_;
  auto found = std::ranges::find(names, wanted);
  if (found == names.end()) found = std::ranges::find(names, ascii_lower(wanted), ascii_lower);
  if (found == names.end()) {
    lines.reject(fmt::format("it names no column `{}`, only {}", wanted, quoted_list(names)),
                 "name the column with `--field`; for one text a line and no header, pass "
                 "`--input-format text`");
  }
  if (std::ranges::count(names, *found) > 1) {
    lines.reject(fmt::format("it names the column `{}` twice", *found), "rename one of them");
  }
  width_ = names.size();
  index_ = static_cast<std::size_t>(found - names.begin());
  return true;
}

std::optional<std::string> TableReader::next(LineReader& lines) {
  if (width_ == 0 && !read_header(lines)) return std::nullopt;
  const std::size_t expected = lines.number() + 1;
  auto line = next_filled(lines);
  if (!line) return std::nullopt;
  const std::size_t first = lines.number();
  // A spreadsheet writes an empty cell so, and passing over it would shift every later row.
  if (width_ == 1 && first != expected) {
    lines.reject("it is blank, which in a file of one column may or may not be a row",
                 "delete it, or write `\"\"` there for an empty text", expected);
  }
  Row row = split_row(std::move(*line), lines);
  // Many programs write tabs with no quoting, so a stray quote may have swallowed rows.
  if (separator_ == '\t' && lines.number() > first &&
      std::ranges::any_of(row, [&](const std::string& cell) {
        return contains(cell, "\n") && (width_ == 1 || contains(cell, "\t"));
      })) {
    lines.doubt(LineReader::Doubt::quote,
                fmt::format("opens a quote, so it is one row with the lines up to {}; if they are "
                            "rows of their own, {}",
                            lines.number(), kQuoteHint),
                first);
  }
  if (row.size() != width_) {
    lines.reject(
        fmt::format("it has {}, and the header has {}", counted(std::ssize(row), "cell"), width_),
        kQuoteHint);
  }
  if (width_ > 1 && std::ranges::all_of(row, &std::string::empty)) lines.doubt_blank();
  return std::move(row[index_]);
}

}  // namespace ortune
