#pragma once

#include <optional>
#include <string>

#include "ortune/reranker.h"
#include "schema/options.h"

namespace ortune {

struct RerankTaskOptions : RerankOptions {
  std::optional<std::string> query;  ///< For texts that bring none.
};

template <>
ORTUNE_API const Schema& schema_of<RerankOptions>();
template <>
ORTUNE_API const Schema& schema_of<RerankTaskOptions>();

}  // namespace ortune
