#pragma once

#include <memory>
#include <string>
#include <string_view>

struct UConverter;

namespace ortune {

/// Turns a text file's bytes into UTF-8, from the encoding that its byte-order mark names. With no
/// mark, they are UTF-8 already. What is not valid stays so, for the parser to name its line.
class TextDecoder {
 public:
  /// `start` has the file's first five bytes or more, or else all of its first line.
  explicit TextDecoder(std::string_view start);

  /// Takes the file's next bytes, which may end inside a character. None mean its end.
  [[nodiscard]] std::string decode(std::string bytes);
  /// Such as `UTF-16LE`.
  [[nodiscard]] std::string_view encoding() const { return encoding_; }

 private:
  std::string_view encoding_ = "UTF-8";
  std::size_t mark_ = 0;  ///< Its length, until it has been passed.
  std::shared_ptr<UConverter> converter_;
};

/// The same for a whole file.
std::string decode_text(std::string bytes);

}  // namespace ortune
