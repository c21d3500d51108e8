#pragma once

#include <string>
#include <utility>

#include "ortune/error.h"

namespace ortune {

/// How a failed allocation is reported, whether it was ortune's, the runtime's or a device's.
inline Error out_of_memory(std::string cause = "an allocation failed") {
  return {ErrorCode::io, "out of memory", std::move(cause),
          "allow the process more memory, or use smaller inputs, a lower `--batch` or fewer "
          "`--streams`"};
}

}  // namespace ortune
