#include "plan/settings_json.h"

#include <fmt/format.h>

#include "ortune/error.h"
#include "plan/option_tables.h"

namespace ortune {
namespace {

// A plan always has these. It has the other fields only if they differ from their defaults.
constexpr std::array kAlwaysInSettings{"threads", "streams",        "spinning", "optimization",
                                       "arena",   "memory_pattern", "batch",    "batch_tokens"};
constexpr std::array kAlwaysInGate{"max_relative_error", "output_errors", "min_invariance"};

template <class Options>
Json stored(const Options& options, std::span<const char* const> always) {
  const OptionValues all = OptionValues::all_of(options);
  Json json = OptionValues::of(options).json();
  for (const char* name : always) json[name] = all.json().at(name);
  return json;
}

template <class Options>
Options restored(const Json& json, std::span<const char* const> always) try {
  for (const char* name : always) {
    if (member(json, name).is_null()) reject_json(fmt::format("it lacks `{}`", name));
  }
  return OptionValues::from_json(json).as<Options>();
} catch (const Error& error) {
  reject_json(fmt::format("{}: {}", error.message(), error.cause()));
}

}  // namespace

void to_json(Json& json, const Gate& gate) { json = stored(gate, kAlwaysInGate); }
void from_json(const Json& json, Gate& gate) { gate = restored<Gate>(json, kAlwaysInGate); }
void to_json(Json& json, const Settings& settings) { json = stored(settings, kAlwaysInSettings); }
void from_json(const Json& json, Settings& settings) {
  settings = restored<Settings>(json, kAlwaysInSettings);
}

}  // namespace ortune
