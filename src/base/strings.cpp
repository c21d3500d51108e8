#include "base/strings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ortune/text.h"

namespace ortune {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (true) {
    const std::size_t end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::optional<bool> parse_flag(std::string_view text) {
  const std::string word = ascii_lower(trim(text));
  if (word == "1" || word == "true" || word == "yes" || word == "on") return true;
  if (word == "0" || word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

std::optional<std::int64_t> parse_bytes(std::string_view text) {
  constexpr std::string_view kPrefixes = "kmgt";
  const std::string lower = ascii_lower(trim(text));
  const std::size_t end = std::min(lower.find_first_not_of("0123456789."), lower.size());
  const std::string_view unit = trim(std::string_view(lower).substr(end));
  if (unit.empty() || unit == "b") return parse_integer<std::int64_t>(lower.substr(0, end));
  const std::vector<std::string> parts = split(lower.substr(0, end), '.');
  const std::string fraction = parts.size() > 1 ? parts[1] : "";
  const auto digits = parse_integer<std::int64_t>(parts[0] + fraction);
  const std::size_t power = kPrefixes.find(unit[0]);
  const std::string_view rest = unit.substr(1);
  if (!digits || parts.size() > 2 || power == std::string_view::npos ||
      (!rest.empty() && rest != "b" && rest != "ib")) {
    return std::nullopt;
  }
  const double bytes = static_cast<double>(*digits) *
                       std::pow(rest == "b" ? 1000 : 1024, power + 1) /
                       std::pow(10, fraction.size());
  return bytes < 9e18 ? std::optional<std::int64_t>(std::llround(bytes)) : std::nullopt;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string quoted_list(std::span<const std::string> names) {
  constexpr std::size_t kMost = 12;
  if (names.empty()) return "none";
  std::string list;
  for (const std::string& name : names.first(std::min(names.size(), kMost))) {
    list += fmt::format("{}`{}`", list.empty() ? "" : ", ", name);
  }
  if (names.size() > kMost) list += fmt::format(" and {} more", names.size() - kMost);
  return list;
}

std::string without_credentials(std::string url) {
  const std::size_t scheme = url.find("://");
  const std::size_t host = scheme == std::string::npos ? 0 : scheme + 3;
  const std::size_t at = url.rfind('@', url.find('/', host));
  return at == std::string::npos ? url : url.erase(host, at + 1 - host);
}

std::string shell_quote(std::string_view text) {
  constexpr std::string_view kPlain =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-./:@+";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(text);
  }
  // Only `$'...'` has escapes, which keep the command on its line.
  const bool escaped = printable(text) != text;
  std::string quoted = escaped ? "$'" : "'";
  for (const char c : text) {
    if (!escaped) {
      quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
    } else if (c == ' ' || kPlain.find(c) != std::string_view::npos) {
      quoted += c;
    } else {
      quoted += fmt::format("\\{:03o}", static_cast<unsigned char>(c));
    }
  }
  return quoted + "'";
}

}  // namespace ortune
