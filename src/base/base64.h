#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ortune {

std::string encode_base64(std::string_view bytes);
/// Returns nullopt if `text` is malformed.
std::optional<std::string> decode_base64(std::string_view text);

/// Encodes little-endian float32 values as base64, which is how plans store arrays of numbers.
std::string pack_floats(std::span<const float> values);
/// Throws Json::exception unless `text` holds `count` finite numbers.
std::vector<float> unpack_floats(std::string_view text, std::size_t count);

}  // namespace ortune
