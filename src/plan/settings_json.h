#pragma once

#include "base/json.h"
#include "ortune/settings.h"

namespace ortune {

void to_json(Json& json, const Settings& settings);
void from_json(const Json& json, Settings& settings);

}  // namespace ortune
