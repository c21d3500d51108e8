#pragma once

#include <string>
#include <utility>

#include "ortune/error.h"

namespace ortune {

/// The error for a failed allocation in ortune, in ONNX Runtime or on a device.
inline Error out_of_memory(std::string cause = "an allocation failed") {
  return {ErrorCode::io, "out of memory", std::move(cause),
          "allow the process more memory, or use smaller inputs, a lower `--batch` or fewer "
          "`--streams`"};
}

}  // namespace ortune
