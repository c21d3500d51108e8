#include "providers/choice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/strings.h"
#include "base/suggest.h"
#include "ortune/error.h"

namespace ortune {
namespace {

using Kind = OptionType::Kind;

constexpr std::string_view kKeyLetters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.- ";

bool starts_with_key(std::string_view text) {
  const std::size_t end = text.find_first_not_of(kKeyLetters);
  return end != 0 && end != std::string_view::npos && text[end] == '=';
}

/// A value may hold commas, as in `AUTO:GPU,CPU`. So a comma ends an option only before `KEY=`.
std::vector<std::string_view> split_options(std::string_view text) {
  std::vector<std::string_view> parts;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != ',' || !starts_with_key(text.substr(i + 1))) continue;
    parts.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  parts.push_back(text.substr(start));
  return parts;
}

/// Validates a device list such as `AUTO:GPU.1,CPU`, and gives each word its canonical case.
std::optional<std::string> canonical_words(std::string_view choices, std::string_view value) {
  const std::vector<std::string> known = split(choices, '|');
  std::string text;
  for (std::size_t start = 0; start <= value.size();) {
    const std::size_t end = std::min(value.find_first_of(":,.", start), value.size());
    const std::string_view word = value.substr(start, end - start);
    const auto found = std::ranges::find(known, ascii_lower(word), ascii_lower);
    if (found == known.end() && !(text.ends_with('.') && parse_integer<unsigned>(word))) {
      return std::nullopt;
    }
    text += fmt::format("{}{}", found == known.end() ? word : *found, value.substr(end, 1));
    start = end + 1;
  }
  return text;
}

std::optional<std::string> canonical(const OptionType& type, std::string_view value) {
  if (type.kind == Kind::text && !type.choices.empty()) return canonical_words(type.choices, value);
  if (type.kind == Kind::text) {
    return value.empty() ? std::nullopt : std::optional(std::string(value));
  }
  if (type.kind == Kind::flag) {
    const auto flag = parse_flag(value);
    return flag ? std::optional<std::string>(*flag ? "true" : "false") : std::nullopt;
  }
  if (type.kind == Kind::choice) {
    for (const std::string& choice : split(type.choices, '|')) {
      if (ascii_lower(choice) == ascii_lower(value)) return choice;
    }
    return std::nullopt;
  }
  const auto number =
      type.kind == Kind::bytes ? parse_bytes(value) : parse_integer<std::int64_t>(value);
  if (!number || *number < type.least || *number > type.most) return std::nullopt;
  return std::to_string(*number);
}

[[noreturn]] void reject_list(std::string cause, std::string hint) {
  throw Error(ErrorCode::invalid_argument, "these providers cannot be used together",
              std::move(cause), std::move(hint));
}

}  // namespace

ProviderChoice ProviderChoice::parse(std::string_view text) {
  const std::size_t colon = text.find(':');
  ProviderChoice choice{.spec = &find_provider(trim(text.substr(0, colon)))};
  if (colon != std::string_view::npos) {
    for (const std::string_view option : split_options(text.substr(colon + 1))) {
      const std::size_t equals = option.find('=');
      choice.set(trim(option.substr(0, equals)),
                 equals == std::string_view::npos ? "" : trim(option.substr(equals + 1)));
    }
  }
  if (choice.spec == &kPlugin && choice.value_of(Role::plugin_library).empty()) {
    throw Error(ErrorCode::invalid_argument, "the provider `plugin` needs a library",
                "it stands for any plugin", "write `plugin:library=PATH`");
  }
  return choice;
}

void ProviderChoice::set(std::string_view key, std::string_view value) {
  const bool escaped = (key.starts_with(kRawPrefix) && key != kRawPrefix) ||
                       (key.starts_with(kConfigPrefix) && key != kConfigPrefix);
  const auto option = std::ranges::find(spec->options, key, &OptionSpec::key);
  if (!escaped && option == spec->options.end()) {
    std::vector<std::string> keys;
    for (const OptionSpec& each : spec->options) keys.emplace_back(each.key);
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format("the provider `{}` has no option `{}`", spec->name, key),
        fmt::format("`ortune providers {}` lists its options, and `{}{}=` passes one unchecked",
                    spec->name, kRawPrefix, key),
        suggest(key, keys));
  }
  const auto invalid = [&](std::string cause, std::string hint) {
    return Error(ErrorCode::invalid_argument,
                 fmt::format("`{}` of the provider `{}` is not valid", key, spec->name),
                 std::move(cause), std::move(hint));
  };
  // A choice is stored and passed on as text(), so reject what parse() would split differently.
  if (key.find_first_not_of(kKeyLetters) != std::string_view::npos ||
      split_options(value).size() > 1) {
    throw invalid(fmt::format("`{}={}` cannot be told from the options around it", key, value),
                  "keep a key to letters, digits, `_`, `.` and `-`, and `,NAME=` out of a value");
  }
  const OptionType type = escaped ? kText : option->type;
  const auto written = canonical(type, value);
  if (!written) {
    throw invalid(value.empty() ? "it has no value" : fmt::format("its value is `{}`", value),
                  !type.choices.empty() ? suggest(value, split(type.choices, '|'))
                                        : fmt::format("write `{}=VALUE`, where the value is {}",
                                                      key, describe(type)));
  }
  options[std::string(key)] = *written;
}

std::string ProviderChoice::value_of(Role role) const {
  const auto option = std::ranges::find(spec->options, role, &OptionSpec::role);
  if (option == spec->options.end()) return {};
  const auto set = options.find(std::string(option->key));
  return set == options.end() ? std::string(option->value) : set->second;
}

bool ProviderChoice::has(Role role) const {
  return std::ranges::count(spec->options, role, &OptionSpec::role) > 0;
}

bool ProviderChoice::is_accelerator() const {
  return has(Role::device_kind) ? value_of(Role::device_kind) != "CPU" : !spec->on_cpu;
}

bool ProviderChoice::is_lossy() const {
  return std::ranges::any_of(spec->options, [&](const OptionSpec& option) {
    const auto set = options.find(std::string(option.key));
    return option.lossy && set != options.end() && set->second != option.value;
  });
}

std::string ProviderChoice::text() const {
  std::string text(spec->name);
  char separator = ':';
  for (const auto& [key, value] : options) {
    text += fmt::format("{}{}={}", std::exchange(separator, ','), key, value);
  }
  return text;
}

bool is_auto(std::span<const std::string> requested) {
  return requested.empty() || (requested.size() == 1 && requested[0] == kAuto);
}

Providers parse_providers(std::span<const std::string> requested) {
  if (is_auto(requested)) return {ProviderChoice()};
  Providers providers;
  for (const std::string& text : requested) {
    if (text == kAuto) {
      reject_list("`auto` makes the whole choice", "leave out `auto`, or the others");
    }
    ProviderChoice choice = ProviderChoice::parse(text);
    if (choice.spec != &kPlugin &&
        std::ranges::count(providers, choice.spec, &ProviderChoice::spec) > 0) {
      reject_list(fmt::format("`{}` is named twice", choice.spec->name),
                  "put all of its options in one");
    }
    if (!providers.empty() && providers.back().spec == &kCpu) {
      reject_list(
          fmt::format("`cpu` takes every node, and leaves none for `{}`", choice.spec->name),
          "put `cpu` last");
    }
    providers.push_back(std::move(choice));
  }
  return providers;
}

bool is_cpu_only(const Providers& providers) {
  return providers.empty() || providers[0].spec == &kCpu;
}

std::vector<std::string> texts_of(const Providers& providers) {
  std::vector<std::string> texts(providers.size());
  std::ranges::transform(providers, texts.begin(), &ProviderChoice::text);
  return texts;
}

std::string describe(const OptionType& type) {
  switch (type.kind) {
    case Kind::flag: return "true or false";
    case Kind::bytes: return "a size such as 4GiB";
    case Kind::choice: return fmt::to_string(fmt::join(split(type.choices, '|'), ", "));
    case Kind::text: return "text";
    case Kind::integer: break;
  }
  if (type.most == integer(0).most) return fmt::format("{} or more", type.least);
  return fmt::format("{} to {}", type.least, type.most);
}

}  // namespace ortune
