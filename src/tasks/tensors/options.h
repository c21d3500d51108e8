#pragma once

#include "schema/options.h"

namespace ortune {

struct TensorsTaskOptions {};

template <>
ORTUNE_API const Schema& schema_of<TensorsTaskOptions>();

}  // namespace ortune
