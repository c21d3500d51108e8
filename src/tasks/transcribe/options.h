#pragma once

#include "ortune/transcriber.h"
#include "schema/options.h"

namespace ortune {

template <>
ORTUNE_API const Schema& schema_of<TranscribeOptions>();

}  // namespace ortune
