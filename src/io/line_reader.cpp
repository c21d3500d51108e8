#include "io/line_reader.h"

#include <fmt/format.h>

#include <utility>

#include "base/utf8.h"
#include "ortune/error.h"

namespace ortune {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kChunk = std::size_t{1} << 16U;
constexpr std::size_t kLongestLine = std::size_t{16} << 20U;
constexpr const char* kConvert =
    "save the file as UTF-8, for example with `iconv -f LATIN1 -t UTF-8`";

}  // namespace

LineReader::LineReader(Context context, const std::filesystem::path& path)
    : context_(std::move(context)),
      name_(path == "-" ? "standard input" : fmt::format("`{}`", path.string())),
      file_(path == "-" ? platform::File::standard_input() : platform::File::open(path)) {}

void LineReader::reject(std::string cause, std::string hint,
                        std::optional<std::size_t> number) const {
  throw Error(ErrorCode::invalid_input,
              fmt::format("cannot read line {} of {}", number.value_or(line_), name_),
              std::move(cause), std::move(hint));
}

void LineReader::doubt(Doubt kind, std::string_view what, std::optional<std::size_t> number) {
  if (!told_.insert(kind).second) return;
  context_.log(LogLevel::warning,
               fmt::format("line {} of {} {}", number.value_or(line_), name_, what));
}

bool LineReader::read_more() {
  if (at_end_) return false;
  const std::size_t before = raw_.size();
  raw_.resize(before + kChunk);
  const std::size_t length =
      file_.read(std::span(raw_).subspan(before), [this] { context_.throw_if_cancelled(); });
  raw_.resize(before + length);
  at_end_ = length == 0;
  return !at_end_;
}

void LineReader::detect_format() {
  // A pipe may deliver the first line in pieces.
  while (raw_.size() < kChunk && raw_.find('\n') == std::string::npos && read_more()) {
  }
  if (raw_.starts_with("\xFF\xFE\0\0"sv) || raw_.starts_with("\0\0\xFE\xFF"sv)) {
    reject("the file is in UTF-32", kConvert);
  }
  if (raw_.starts_with("\xFF\xFE")) encoding_ = Encoding::utf16_little;
  if (raw_.starts_with("\xFE\xFF")) encoding_ = Encoding::utf16_big;
  decode();
  const std::size_t first_return = text_.find('\r');
  if (text_.find('\n') == std::string::npos && first_return != std::string::npos &&
      (at_end_ || first_return + 1 < text_.size())) {
    ending_ = '\r';
  }
}

void LineReader::decode() {
  if (encoding_ == Encoding::utf8) {
    text_ += std::exchange(raw_, {});
    return;
  }
  // A lone surrogate stays invalid, and check() reports its line.
  raw_.erase(0, append_utf16(text_, raw_, encoding_ == Encoding::utf16_big));
  if (at_end_ && !std::exchange(raw_, {}).empty()) text_ += '\xFF';
}

void LineReader::check(const std::string& line) const {
  if (line.find('\0') != std::string::npos) {
    reject("it holds a zero byte, so the file is binary, or UTF-16 without a byte-order mark",
           "pass a UTF-8 text file");
  }
  if (const auto offset = find_invalid_utf8(line)) {
    reject(fmt::format("it is not valid {} at byte {}",
                       encoding_ == Encoding::utf8 ? "UTF-8" : "UTF-16", *offset + 1),
           kConvert);
  }
}

std::optional<std::string> LineReader::next() {
  ++line_;
  if (!std::exchange(started_, true)) detect_format();
  std::size_t end = text_.find(ending_, offset_);
  while (end == std::string::npos && !at_end_) {
    text_.erase(0, std::exchange(offset_, 0));
    const std::size_t searched = text_.size();
    if (searched > kLongestLine) {
      reject("it is longer than 16 MB", "put each text on a line of its own");
    }
    read_more();
    decode();
    end = text_.find(ending_, searched);
  }

  const bool ended = end != std::string::npos;
  std::string line = text_.substr(offset_, end - offset_);
  offset_ = ended ? end + 1 : text_.size();
  // Files that were joined with `cat` have a mark in front of each part.
  if (line.starts_with(kUtf8Mark)) line.erase(0, kUtf8Mark.size());
  if (!ended && (line.empty() || line == "\x1A")) return std::nullopt;
  while (line.ends_with('\r')) line.pop_back();
  check(line);
  if (line.find('\r') != std::string::npos) {
    doubt(Doubt::carriage_return,
          "holds a carriage return, which is read as part of it; to split it there, give the file "
          "one kind of line ending");
  }
  return line;
}

}  // namespace ortune
