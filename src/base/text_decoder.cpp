#include "base/text_decoder.h"

#include <fmt/format.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <utility>

#include "ortune/error.h"

namespace ortune {

TextDecoder::TextDecoder(std::string_view start) {
  constexpr std::size_t kLongestMark = 5;
  UErrorCode status = U_ZERO_ERROR;
  std::int32_t length = 0;
  const char* name = ucnv_detectUnicodeSignature(
      std::to_address(start.begin()),
      static_cast<std::int32_t>(std::min(start.size(), kLongestMark)), &length, &status);
  // UTF-7's mark is plain ASCII, with which any text may start.
  if (name == nullptr || name == std::string_view("UTF-7")) return;
  encoding_ = name;
  mark_ = static_cast<std::size_t>(length);
  converter_.reset(ucnv_open(name, &status), ucnv_close);
  ucnv_setToUCallBack(converter_.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                      &status);
  if (status > U_ZERO_ERROR) {
    throw Error(ErrorCode::unsupported, fmt::format("cannot read text in {}", name),
                u_errorName(status), "save the file as UTF-8");
  }
}

std::string TextDecoder::decode(std::string bytes) {
  if (!converter_) return bytes;
  const auto at_end = static_cast<UBool>(bytes.empty());
  const char* from = bytes.data() + std::exchange(mark_, 0);
  // A byte gives at most two UTF-16 units, and the last call may have left a partial character.
  std::u16string units(2 * (bytes.size() + 4), u'\0');
  char16_t* to = units.data();
  UErrorCode status = U_ZERO_ERROR;
  ucnv_toUnicode(converter_.get(), &to, to + units.size(), &from, bytes.data() + bytes.size(),
                 nullptr, at_end, &status);
  std::string text;
  icu::UnicodeString(units.data(), static_cast<std::int32_t>(to - units.data())).toUTF8String(text);
  if (status > U_ZERO_ERROR) text += '\xFF';
  return text;
}

std::string decode_text(std::string bytes) {
  TextDecoder decoder(bytes);
  std::string text = decoder.decode(std::move(bytes));
  text += decoder.decode({});
  return text;
}

}  // namespace ortune
