#include "base/toml_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/files.h"
#include "base/strings.h"
#include "base/suggest.h"

namespace ortune {
namespace {

/// toml++ recurses once for each part of a dotted key, without a limit.
bool has_deep_key(std::string_view text) {
  constexpr std::ptrdiff_t kMostDots = 200;
  return std::ranges::any_of(split(text, '\n'), [](const std::string& line) {
    // On a line with a quote, `#` need not start a comment.
    const bool quotes = line.find_first_of("\"'") != std::string::npos;
    const auto code = std::string_view(line).substr(0, quotes ? line.size() : line.find('#'));
    return std::ranges::count(code, '.') > kMostDots;
  });
}

}  // namespace

TomlFile::TomlFile(fs::path path, ErrorCode code, std::string hint)
    : path_(std::move(path)), code_(code), hint_(std::move(hint)) {
  const std::string text = read_text_file(path_);
  if (has_deep_key(text)) reject_at({}, "a key is nested too deeply", {});
  try {
    root_ = toml::parse(text);
  } catch (const toml::parse_error& error) {
    reject_at(error.source(), error.description(), {});
  }
}

void TomlFile::reject(const toml::node& where, std::string_view problem,
                      const std::string& hint) const {
  reject_at(where.source(), problem, hint);
}

void TomlFile::reject_at(const toml::source_region& where, std::string_view problem,
                         const std::string& hint) const {
  throw Error(
      code_, fmt::format("cannot use `{}`", path_.string()),
      fmt::format("{}:{}: {}", path_.filename().string(), std::max(1U, where.begin.line), problem),
      hint.empty() ? hint_ : hint);
}

void TomlFile::allow_only(const toml::table& table,
                          const std::vector<std::string_view>& keys) const {
  for (const auto& [key, value] : table) {
    if (std::ranges::count(keys, key.str()) > 0) continue;
    reject_at(key.source(), fmt::format("there is no key `{}`", key.str()),
              suggest(key.str(), {keys.begin(), keys.end()}));
  }
}

const toml::table& TomlFile::table(const toml::node& value, std::string_view name) const {
  if (!value.is_table()) reject(value, fmt::format("`{}` must be a table", name));
  return *value.as_table();
}

const toml::array& TomlFile::array(const toml::node& value, std::string_view name) const {
  if (!value.is_array()) reject(value, fmt::format("`{}` must be a list", name));
  return *value.as_array();
}

std::string TomlFile::text(const toml::node& value, std::string_view name) const {
  if (!value.is_string()) reject(value, fmt::format("`{}` must be a string", name));
  return value.as_string()->get();
}

}  // namespace ortune
