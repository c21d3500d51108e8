#pragma once

#include "base/json.h"
#include "ortune/plan.h"

namespace ortune {

// As plan format 1 holds them.
void to_json(Json& json, const Gate& gate);
void from_json(const Json& json, Gate& gate);
void to_json(Json& json, const Settings& settings);
void from_json(const Json& json, Settings& settings);

}  // namespace ortune
