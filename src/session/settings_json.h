#pragma once

#include <fmt/format.h>

#include "base/json.h"
#include "base/names.h"
#include "ortune/settings.h"

namespace ortune {

void to_json(Json& json, const Settings& settings);
void from_json(const Json& json, Settings& settings);

/// The enumerator that a member names. Throws Json::exception if there is none.
template <class Enum>
Enum enum_member(const Json& object, const char* key) {
  const std::string name = object.at(key);
  if (const auto value = from_name<Enum>(name)) return *value;
  reject_json(fmt::format("`{}` cannot be `{}`", key, name));
}

}  // namespace ortune
