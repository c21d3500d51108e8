#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ortune {

std::string_view trim(std::string_view text);
std::string ascii_lower(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);

/// `1 thread`, `2 threads`.
std::string counted(std::int64_t count, std::string_view noun);

/// The names in backticks, separated by commas; long lists are cut short.
std::string quoted_list(std::span<const std::string> names);

/// `text` as a single word of a POSIX shell command.
std::string shell_quote(std::string_view text);

/// Removes the user name and password from a URL, to keep them out of messages and files.
std::string without_credentials(std::string url);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

/// Whether `text` is exactly `digits` lower-case hexadecimal digits.
inline bool is_hex(std::string_view text, std::size_t digits) {
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// `1`, `true`, `yes` and `on`, or their opposites, in any case.
std::optional<bool> parse_flag(std::string_view text);

/// `1024`, `2GB` (powers of 1000), or `2GiB` and `2G` (powers of 1024).
std::optional<std::int64_t> parse_bytes(std::string_view text);

/// Parses an integer. Returns nullopt unless all of `text` is a number.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const char* end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value, base);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

/// The byte of a token such as `<0x0A>`.
inline std::optional<char> byte_of_token(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  const auto byte = parse_integer<unsigned>(token.substr(3, 2), 16);
  return byte ? std::optional(static_cast<char>(*byte)) : std::nullopt;
}

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace ortune
