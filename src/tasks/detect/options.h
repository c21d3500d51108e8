#pragma once

#include "ortune/detector.h"
#include "schema/options.h"

namespace ortune {

template <>
ORTUNE_API const Schema& schema_of<DetectOptions>();

}  // namespace ortune
