#include "plan/settings_json.h"

#include <fmt/format.h>

#include "ortune/error.h"
#include "plan/option_tables.h"
#include "schema/schema.h"

namespace ortune {
namespace {

/// Plan format 1 leaves these out when they have their defaults. It requires the other settings.
bool is_optional_setting(std::string_view name) {
  return name == "buckets" || name == "length_buckets" || name == "assume_independent_rows";
}

}  // namespace

void to_json(Json& json, const Settings& settings) {
  const OptionValues changed = OptionValues::of(settings);
  json = OptionValues::all_of(settings).json();
  for (const OptionField& field : schema_of<Settings>().fields) {
    if (is_optional_setting(field.name) && !changed.has(field.name)) json.erase(field.name);
  }
}

void from_json(const Json& json, Settings& settings) try {
  for (const OptionField& field : schema_of<Settings>().fields) {
    if (!is_optional_setting(field.name) && member(json, field.name).is_null()) {
      reject_json(fmt::format("its settings lack `{}`", field.name));
    }
  }
  settings = OptionValues::from_json(json).as<Settings>();
} catch (const Error& error) {
  reject_json(fmt::format("{}: {}", error.message(), error.cause()));
}

}  // namespace ortune
