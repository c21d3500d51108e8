#pragma once

#include "ortune/embedder.h"
#include "schema/options.h"

namespace ortune {

template <>
ORTUNE_API const Schema& schema_of<EmbedOptions>();

}  // namespace ortune
