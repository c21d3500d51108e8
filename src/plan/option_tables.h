#pragma once

// The tables of the options that say how a model is loaded and checked.

#include "ortune/session_options.h"
#include "schema/options.h"

namespace ortune {

template <>
ORTUNE_API const Schema& schema_of<Settings>();
template <>
ORTUNE_API const Schema& schema_of<Overrides>();
template <>
ORTUNE_API const Schema& schema_of<ShapeRanges>();
template <>
ORTUNE_API const Schema& schema_of<Gate>();
template <>
ORTUNE_API const Schema& schema_of<SessionOptions>();

}  // namespace ortune
