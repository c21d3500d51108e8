#include "io/line_reader.h"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "base/utf8.h"
#include "ortune/error.h"

namespace ortune {
namespace {

constexpr std::size_t kLongestLine = std::size_t{16} << 20U;
/// Python's `csv` writes CR CR LF on Windows, unless the file is opened with `newline=""`.
constexpr std::array<std::string_view, 2> kLongEndings{"\r\r\n", "\r\n"};

struct OtherFormat {
  std::string_view magic;
  const char* name;
  const char* hint;
};

constexpr const char* kSaveAsCsv = "unpack it, or save a spreadsheet as \"CSV UTF-8\"";
constexpr const char* kExportRows = "export its rows as JSON Lines or CSV";
constexpr const char* kUnpack = "unpack it, or pack it with gzip instead";

/// Binary formats that are often passed by mistake as text.
constexpr auto kOtherFormats = std::to_array<OtherFormat>({
    {"PK\x03\x04", "a ZIP archive, as .xlsx and .ods files are", kSaveAsCsv},
    {"\xD0\xCF\x11\xE0", "an Office document, such as .xls", kSaveAsCsv},
    {"PAR1\x15", "a Parquet file", kExportRows},
    {"ARROW1", "an Arrow file", kExportRows},
    {"SQLite f", "an SQLite database", kExportRows},
    {"%PDF-", "a PDF", "extract its text, for example with `pdftotext`"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd", kUnpack},
    {"\375"
     "7zXZ",
     "compressed with xz", kUnpack},
    {"BZh9", "compressed with bzip2", kUnpack},
});

}  // namespace

LineReader::LineReader(Context context, Chunks chunks, std::string name)
    : context_(std::move(context)),
      name_(std::move(name)),
      chunks_(unpacked(std::move(chunks), name_)) {}

void LineReader::reject(std::string cause, std::string hint,
                        std::optional<std::size_t> number) const {
  for (const OtherFormat& format : kOtherFormats) {
    if (!start_.starts_with(format.magic)) continue;
    throw Error(ErrorCode::invalid_input, fmt::format("cannot read {} as text", name_),
                fmt::format("it is {}", format.name), format.hint);
  }
  throw Error(ErrorCode::invalid_input,
              fmt::format("cannot read line {} of {}", number.value_or(line_), name_),
              std::move(cause), std::move(hint));
}

void LineReader::note_empty(std::string_view how, std::size_t number) {
  if (std::exchange(noted_empty_, true)) return;
  context_.log(LogLevel::warning,
               fmt::format("line {} of {} {}; such rows count as empty texts, so that rows line up",
                           number, name_, how));
}

void LineReader::end_row() {
  if (!ending_) return;
  if (row_ending_.value_or(*ending_) != *ending_) {
    reject("it holds a carriage return, which is ambiguous because the file mixes line endings",
           "delete the carriage return, or give the file one kind of line ending",
           *ending_ == '\r' ? line_ : last_row_);
  }
  row_ending_ = ending_;
  last_row_ = line_;
}

bool LineReader::read_more() {
  if (at_end_) return false;
  std::string bytes = chunks_();
  at_end_ = bytes.empty();
  if (!decoder_) {
    start_ = bytes.substr(0, 8);
    decoder_.emplace(bytes);
  }
  text_.erase(0, std::exchange(offset_, 0));
  text_ += decoder_->decode(std::move(bytes));
  return true;
}

/// Returns the length of the next line, having read far enough to see its whole line ending.
std::size_t LineReader::find_ending() {
  std::size_t length = 0;
  do {
    const std::string_view rest = std::string_view(text_).substr(offset_);
    while (length < rest.size() && rest[length] != '\n' && rest[length] != '\r') ++length;
    if (length > kLongestLine) {
      reject("it is longer than 16 MB", "put each text on a line of its own");
    }
    if (const auto after = rest.substr(length); !std::string_view("\r\r").starts_with(after)) break;
  } while (read_more());
  return length;
}

void LineReader::check(const std::string& line) const {
  if (line.find('\0') != std::string::npos) {
    reject("it holds a zero byte, so the file is binary, or UTF-16 without a byte-order mark",
           "pass a UTF-8 text file");
  }
  if (const auto offset = find_invalid_utf8(line); offset && decoder_) {
    reject(fmt::format("it is not valid {} at byte {}", decoder_->encoding(), *offset + 1),
           "save the file as UTF-8, for example with `iconv -f CP1252 -t UTF-8`");
  }
}

std::optional<std::string> LineReader::next() {
  ++line_;
  const std::size_t length = find_ending();
  // Files that were joined with `cat` have a byte-order mark in front of each part.
  std::string line = decode_text(text_.substr(offset_, length));
  offset_ += length;
  const std::string_view rest = std::string_view(text_).substr(offset_);
  if (rest.empty() && (line.empty() || line == "\x1A")) return std::nullopt;

  std::string_view ending = rest.substr(0, 1);
  for (const std::string_view longer : kLongEndings) {
    if (rest.starts_with(longer)) ending = longer;
  }
  offset_ += ending.size();
  // A shell's `$(...)` strips only the LF of the last CRLF.
  ending_ = rest.empty() || rest == "\r" ? std::nullopt : std::optional(ending.back());
  check(line);
  return line;
}

}  // namespace ortune
