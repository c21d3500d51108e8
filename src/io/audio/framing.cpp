#include "io/audio/framing.h"

#include <fmt/format.h>

#include <array>

#include "base/endian.h"

namespace ortune {
namespace {

constexpr std::size_t kLongestWavHeader = std::size_t{16} << 20U;
/// Some writers count the header as samples.
constexpr std::uint64_t kSizeSlack = 4096;

bool is_open_ended(std::uint64_t length) { return length == 0 || length >= 0x7F00'0000; }

std::string bytes_at(AudioBytes& bytes, std::uint64_t position, std::size_t count) {
  bytes.seek(position);
  return std::string(bytes.peek(count));
}

/// The size in the header of an AVI, RF64, Wave64, AIFF, ASF or CAF file, up to 4 GB; otherwise 0.
std::uint64_t declared_size(std::string_view head) {
  if (head.size() < 64) return 0;
  if (head.starts_with("RIFF")) return little_endian(head.substr(4, 4)) + 8;
  if (head.starts_with("RF64")) return little_endian(head.substr(20, 4)) + 8;
  if (head.starts_with("riff")) return little_endian(head.substr(16, 4));
  if (head.starts_with("FORM")) return big_endian(head.substr(4, 4)) + 8;
  if (head.starts_with("\x30\x26\xB2\x75")) {
    const std::size_t properties = head.substr(0, head.size() - 44).find("\xA1\xDC\xAB\x8C");
    return properties == std::string_view::npos ? 0
                                                : little_endian(head.substr(properties + 40, 4));
  }
  for (std::uint64_t at = 8; head.starts_with("caff") && at + 12 <= head.size();) {
    const bool is_samples = head.substr(at, 4) == "data";
    at += 12 + big_endian(head.substr(at + 8, 4));
    if (is_samples) return at;
  }
  return 0;
}

bool ends_inside_ogg_page(AudioBytes& bytes, std::uint64_t size) {
  constexpr std::size_t kHeader = 27;
  constexpr std::size_t kLongestPage = kHeader + (std::size_t{255} * 256);
  const std::string tail =
      bytes_at(bytes, size - std::min<std::uint64_t>(size, kLongestPage), kLongestPage);
  const std::size_t start = tail.rfind(std::string_view("OggS\0", 5));
  if (start == std::string::npos) return false;
  const std::string_view page = std::string_view(tail).substr(start);
  if (page.size() < kHeader) return true;
  const std::size_t segments = little_endian(page.substr(kHeader - 1, 1));
  std::size_t length = kHeader + segments;
  for (const char segment : page.substr(kHeader, segments)) {
    length += static_cast<unsigned char>(segment);
  }
  return page.size() < length;
}

/// Detects concatenated MP4 files. FFmpeg reads only the first `moov` box, but all fragments.
bool holds_two_movies(AudioBytes& bytes) {
  int indexes = 0;
  for (std::uint64_t at = 0; indexes < 2;) {
    const std::string box = bytes_at(bytes, at, 16);
    if (box.size() < 16 || box.substr(4, 4) == "moof") return false;
    indexes += box.substr(4, 4) == "moov" ? 1 : 0;
    std::uint64_t length = big_endian(box.substr(0, 4));
    if (length == 1) length = big_endian(box.substr(8));
    if (length < 8 || length > bytes.size()) return false;
    at += length;
  }
  return true;
}

}  // namespace

std::optional<WavExtent> WavExtent::find(AudioBytes& bytes) {
  const std::string head(bytes.peek(12));
  if (head.size() < 12 || !head.starts_with("RIFF") || !head.ends_with("WAVE")) return std::nullopt;
  for (std::size_t at = 12; at < kLongestWavHeader && bytes.peek(at + 8).size() == at + 8;) {
    const std::string_view chunk = bytes.peek(at + 8).substr(at);
    const std::size_t length = little_endian(chunk.substr(4, 4));
    at += 8;
    if (chunk.starts_with("data")) {
      WavExtent extent(bytes);
      extent.samples_start_ = bytes.position() + at;
      if (!is_open_ended(length)) extent.samples_end_ = extent.samples_start_ + length;
      const std::uint64_t whole = little_endian(head.substr(4, 4));
      if (!is_open_ended(whole)) extent.file_end_ = bytes.position() + 8 + whole;
      return extent;
    }
    at += length + (length % 2);
  }
  bytes.reject_broken("its WAV header has no `data` chunk");
}

bool WavExtent::samples_go_on() const {
  constexpr std::array kFollowers{"RIFF", "LIST", "id3 ", "ID3", "TAG", "APET"};
  const std::uint64_t end = bytes_->position();
  if (file_end_ > end + 8) return false;
  const std::size_t padding = (end - samples_start_) % 2;
  const std::string_view next = bytes_->peek(padding + 4);
  return next.size() == padding + 4 && std::ranges::none_of(kFollowers, [&](const char* mark) {
           return next.starts_with(mark) || next.substr(padding).starts_with(mark);
         });
}

std::size_t WavExtent::read(std::span<char> buffer) {
  if (samples_end_ == bytes_->position() && samples_go_on()) samples_end_.reset();
  if (!samples_end_) return bytes_->read(buffer);
  const std::uint64_t left = *samples_end_ - bytes_->position();
  if (left == 0) return 0;
  const std::size_t count =
      bytes_->read(buffer.first(std::min<std::uint64_t>(buffer.size(), left)));
  if (count == 0 && left > kSizeSlack) {
    const std::uint64_t declared = *samples_end_ - samples_start_;
    bytes_->reject_broken(
        fmt::format("it is cut short: {} of {} bytes are there", declared - left, declared));
  }
  return count;
}

void check_extent(AudioBytes& bytes) {
  const std::uint64_t position = bytes.position();
  const std::uint64_t size = bytes.size().value_or(0);
  const std::string head = bytes_at(bytes, 0, 8192);
  const std::uint64_t declared = declared_size(head);
  if (!is_open_ended(declared) && declared > size + kSizeSlack) {
    bytes.reject_broken(fmt::format("it is cut short: {} of {} bytes are there", size, declared));
  }
  if (head.starts_with("OggS") && ends_inside_ogg_page(bytes, size)) {
    bytes.reject_broken("it is cut short in the middle of a page");
  }
  const std::uint64_t next = declared + (head.starts_with("FORM") ? declared % 2 : 0);
  // A large AVI file has several RIFF parts.
  if ((declared > 8 && !head.starts_with("RIFF") &&
       bytes_at(bytes, next, 4) == head.substr(0, 4)) ||
      (head.find("ftyp") == 4 && holds_two_movies(bytes))) {
    bytes.reject("it is several files joined end to end, which its format does not allow",
                 "pass them one by one");
  }
  bytes.seek(position);
}

std::size_t length_of_tags(std::string_view bytes) {
  constexpr std::size_t kId3v1 = 128;
  constexpr std::size_t kId3v2Header = 10;
  constexpr std::size_t kApeHeader = 32;
  std::size_t length = 0;
  while (length + kApeHeader <= bytes.size()) {
    const std::string_view rest = bytes.substr(length);
    if (rest.starts_with("TAG")) {
      length += kId3v1;
    } else if (rest.starts_with("APETAGEX")) {
      length += kApeHeader + little_endian(rest.substr(12, 4));
    } else if (rest.starts_with("ID3")) {
      std::size_t body = 0;  // Stored as seven bits per byte.
      for (const char digit : rest.substr(6, 4)) {
        body = (body << 7U) | (static_cast<unsigned char>(digit) & 0x7FU);
      }
      length += kId3v2Header + body;
    } else {
      break;
    }
  }
  return length;
}

}  // namespace ortune
