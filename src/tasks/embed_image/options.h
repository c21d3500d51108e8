#pragma once

#include "ortune/image_embedder.h"
#include "schema/options.h"

namespace ortune {

template <>
ORTUNE_API const Schema& schema_of<ImageEmbedOptions>();

}  // namespace ortune
