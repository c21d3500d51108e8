#pragma once

#include <memory>
#include <string>
#include <string_view>

struct UConverter;

namespace ortune {

/// Converts a text file to UTF-8 from the encoding of its byte-order mark. Without a mark it is
/// assumed to be UTF-8. Invalid input gives invalid output, so the parser can report the line.
class TextDecoder {
 public:
  /// `start` must hold at least the file's first five bytes, or all of its first line.
  explicit TextDecoder(std::string_view start);

  /// Converts the next bytes, which may end inside a character. An empty string marks the end.
  [[nodiscard]] std::string decode(std::string bytes);
  /// Such as `UTF-16LE`.
  [[nodiscard]] std::string_view encoding() const { return encoding_; }

 private:
  std::string_view encoding_ = "UTF-8";
  std::size_t mark_ = 0;  ///< The length of the byte-order mark that is still to be skipped.
  std::shared_ptr<UConverter> converter_;
};

/// Converts a whole file with a TextDecoder.
std::string decode_text(std::string bytes);

}  // namespace ortune
