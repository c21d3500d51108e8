#include "base/base64.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/copy.h"
#include "base/json.h"
#include "base/strings.h"

namespace ortune {
namespace {

constexpr std::string_view kDigits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

}  // namespace

std::string encode_base64(std::string_view bytes) {
  std::string text;
  std::uint32_t pending = 0;
  unsigned bits = 0;
  for (const char byte : bytes) {
    pending = (pending << 8U) | static_cast<unsigned char>(byte);
    for (bits += 8; bits >= 6; bits -= 6) text += kDigits[(pending >> (bits - 6)) & 63U];
  }
  if (bits > 0) text += kDigits[(pending << (6 - bits)) & 63U];
  text.append((4 - (text.size() % 4)) % 4, '=');
  return text;
}

std::optional<std::string> decode_base64(std::string_view text) {
  if (text.size() % 4 != 0) return std::nullopt;
  for (int padding = 0; padding < 2 && text.ends_with('='); ++padding) text.remove_suffix(1);
  std::string bytes;
  std::uint32_t pending = 0;
  unsigned bits = 0;
  for (const char digit : text) {
    const std::size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) return std::nullopt;
    pending = (pending << 6U) | static_cast<std::uint32_t>(value);
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes += static_cast<char>(pending >> bits);
  }
  return bytes;
}

std::string pack_floats(std::span<const float> values) {
  return encode_base64(text_of(std::as_bytes(values)));
}

std::vector<float> unpack_floats(std::string_view text, std::size_t count) {
  const auto bytes = decode_base64(text);
  if (!bytes || bytes->size() != count * sizeof(float)) {
    reject_json("an array of numbers is damaged, or has the wrong length for its layer");
  }
  std::vector<float> values(count);
  copy_block(bytes_of(*bytes), std::as_writable_bytes(std::span(values)).begin());
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    reject_json("an array of numbers holds NaN or Inf");
  }
  return values;
}

}  // namespace ortune
