#include "io/ignore_rules.h"

#define PCRE2_CODE_UNIT_WIDTH 32
#include <pcre2.h>

#include <algorithm>
#include <ranges>
#include <string>

#include "base/strings.h"

namespace ortune {
namespace {

/// git matches bytes, so each is a character here.
std::vector<PCRE2_UCHAR> as_units(std::string_view text) {
  std::vector<PCRE2_UCHAR> units(text.size());
  std::ranges::transform(text, units.begin(), [](char c) { return static_cast<unsigned char>(c); });
  return units;
}

/// Without its line end, and without the spaces before that unless they are escaped.
std::string_view without_line_end(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  std::size_t end = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == ' ') continue;
    i += line[i] == '\\' ? 1 : 0;
    end = i + 1;
  }
  return line.substr(0, end);
}

/// Two stars cross folders only where they are a whole name.
std::string with_plain_stars(std::string_view glob) {
  std::string result;
  for (std::string name : split(glob, '/')) {
    const bool crosses = name.size() > 1 && name.find_first_not_of('*') == std::string::npos;
    for (std::size_t at = 0; (at = name.find("**", at)) != std::string::npos;) {
      if (at > 0 && name[at - 1] == '\\') {
        ++at;
      } else {
        name.erase(at, 1);
      }
    }
    (result += crosses ? "**" : name) += '/';
  }
  result.pop_back();
  return result;
}

pcre2_code* compile_glob(const std::string& glob) {
  const std::unique_ptr<pcre2_convert_context, decltype(&pcre2_convert_context_free)> syntax(
      pcre2_convert_context_create(nullptr), pcre2_convert_context_free);
  pcre2_set_glob_separator(syntax.get(), '/');  // Its defaults differ on Windows.
  pcre2_set_glob_escape(syntax.get(), '\\');
  const std::vector<PCRE2_UCHAR> units = as_units(glob);
  PCRE2_UCHAR* expression = nullptr;
  PCRE2_SIZE length = 0;
  if (pcre2_pattern_convert(units.data(), units.size(), PCRE2_CONVERT_GLOB, &expression, &length,
                            syntax.get()) != 0) {
    return nullptr;
  }
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(expression, length, 0, &error, &offset, nullptr);
  pcre2_converted_pattern_free(expression);
  return code;
}

}  // namespace

struct IgnoreRules::Rule {
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code{nullptr, pcre2_code_free};
  bool takes_back = false;
  bool folders_only = false;
  bool anchored = false;  ///< It is for the whole path, and not for a name at any depth.
};

IgnoreRules::IgnoreRules(std::string_view text) {
  for (const std::string& line : split(text, '\n')) {
    std::string_view glob = without_line_end(line);
    if (glob.starts_with('#')) continue;
    auto rule = std::make_shared<Rule>();
    rule->takes_back = glob.starts_with('!');
    glob.remove_prefix(rule->takes_back ? 1 : 0);
    rule->folders_only = glob.ends_with('/');
    glob.remove_suffix(rule->folders_only ? 1 : 0);
    rule->anchored = contains(glob, "/");
    glob.remove_prefix(glob.starts_with('/') ? 1 : 0);
    if (!glob.empty()) rule->code.reset(compile_glob(with_plain_stars(glob)));
    if (rule->code) rules_.push_back(std::move(rule));
  }
}

std::optional<bool> IgnoreRules::ignores(std::string_view path, bool is_folder) const {
  if (rules_.empty()) return std::nullopt;
  const std::vector<PCRE2_UCHAR> units = as_units(path);
  const std::size_t name = path.rfind('/') + 1;
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  for (const auto& rule : std::views::reverse(rules_)) {
    const std::size_t start = rule->anchored ? 0 : name;
    if ((is_folder || !rule->folders_only) &&
        pcre2_match(rule->code.get(), units.data() + start, units.size() - start, 0, 0, match.get(),
                    nullptr) >= 0) {
      return !rule->takes_back;
    }
  }
  return std::nullopt;
}

}  // namespace ortune
