#pragma once

#include <optional>
#include <string>

#include "ortune/reranker.h"

namespace ortune {

struct RerankTaskOptions : RerankOptions {
  std::optional<std::string> query;  ///< For texts that bring none.
};

}  // namespace ortune
