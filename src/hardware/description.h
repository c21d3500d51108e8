#pragma once

// Hardware in JSON. Members that are left out keep their defaults.

#include "base/json.h"
#include "ortune/hardware.h"

namespace ortune {

void to_json(Json& json, const Gpu& gpu);
void from_json(const Json& json, Gpu& gpu);

}  // namespace ortune
