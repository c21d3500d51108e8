#include "providers/wiring.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {
namespace {

using Kind = OptionType::Kind;

std::string spelled(const OptionSpec& option, const std::string& value, Booleans booleans) {
  if (option.type.kind != Kind::flag) return value;
  const bool on = value == "true";
  if (booleans == Booleans::digits || !option.session_key.empty()) return on ? "1" : "0";
  if (booleans == Booleans::capitalised) return on ? "True" : "False";
  return value;
}

std::uint32_t bits_of(const OptionSpec& option, const std::string& value) {
  if (option.type.kind == Kind::flag) return value == "true" ? option.bits[0] : 0;
  if (option.type.kind != Kind::choice) {
    return parse_integer<std::uint32_t>(value).value_or(0) * option.bits[0];
  }
  const std::vector<std::string> choices = split(option.type.choices, '|');
  const auto index = static_cast<std::size_t>(std::ranges::find(choices, value) - choices.begin());
  return index < option.bits.size() ? option.bits[index] : 0;
}

[[noreturn]] void reject_too_new(const ProviderChoice& choice, std::string_view key, int since,
                                 int version) {
  throw Error(ErrorCode::unsupported,
              fmt::format("the provider `{}` cannot take `{}` here", choice.spec->name, key),
              fmt::format("it needs ONNX Runtime 1.{}, and this is 1.{}", since, version),
              "leave it out, or pass `--runtime` a newer one");
}

/// Whether ortune uses the option itself and does not send it. For a plugin, ortune picks the
/// device.
bool is_for_ortune(const OptionSpec& option, Route route) {
  return option.role == Role::plugin_library || option.role == Role::plugin_name ||
         (route == Route::plugin &&
          (option.role == Role::device_kind || option.role == Role::device_index));
}

void add_option(const OptionSpec& option, const std::string& value, Booleans booleans,
                Wiring& wiring) {
  if (!option.session_key.empty()) {
    wiring.config[std::string(option.session_key)] = spelled(option, value, booleans);
  } else if (wiring.route == Route::symbol) {
    wiring.argument |= bits_of(option, value);
  } else {
    wiring.options[std::string(option.key)] = spelled(option, value, booleans);
  }
}

void add_escapes(const ProviderChoice& choice, int version, Wiring& wiring) {
  for (const auto& [key, value] : choice.options) {
    if (key.starts_with(kConfigPrefix)) wiring.config[key.substr(kConfigPrefix.size())] = value;
    if (!key.starts_with(kRawPrefix)) continue;
    if (choice.spec->route_since > version) {
      reject_too_new(choice, key, choice.spec->route_since, version);
    }
    if (wiring.route == Route::none || wiring.route == Route::symbol) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("the provider `{}` cannot take `{}`", choice.spec->name, key),
                  "ONNX Runtime gives it no options by name",
                  fmt::format("`{}KEY=VALUE` sets a key of the session", kConfigPrefix));
    }
    wiring.options[key.substr(kRawPrefix.size())] = value;
  }
}

}  // namespace

Wiring wire(const ProviderChoice& choice, int version, bool as_plugin, const Supplied& supplied) {
  const ProviderSpec& spec = *choice.spec;
  Wiring wiring{.route = version < spec.route_since ? Route::symbol : spec.route};
  if (as_plugin) wiring.route = Route::plugin;
  for (const OptionSpec& option : spec.options) {
    const auto set = choice.options.find(std::string(option.key));
    // A plugin is released separately, so `since` does not apply to it.
    if (option.since > version && !as_plugin) {
      if (set != choice.options.end()) reject_too_new(choice, option.key, option.since, version);
      continue;
    }
    std::string value(option.always || wiring.route == Route::symbol ? option.value : "");
    if (supplied.contains(option.role)) value = supplied.at(option.role);
    if (set != choice.options.end()) value = set->second;
    if (value.empty() || is_for_ortune(option, wiring.route)) continue;
    add_option(option, value, spec.booleans, wiring);
  }
  if (!spec.swapped_device.empty() &&
      choice.value_of(Role::device_kind).starts_with(spec.swapped_device)) {
    wiring.config["session.disable_cpu_ep_fallback"] = "1";
  }
  // ONNX Runtime ignores the stream's address unless this flag is set too.
  if (wiring.options.contains("user_compute_stream")) {
    wiring.options["has_user_compute_stream"] = "1";
  }
  add_escapes(choice, version, wiring);
  return wiring;
}

}  // namespace ortune
