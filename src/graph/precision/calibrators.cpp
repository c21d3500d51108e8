#include "graph/precision/calibrators.h"

#include "graph/precision/int8.h"
#include "ortune/error.h"

namespace ortune {

Calibrator calibrator_of(std::string_view rewrite) {
  if (rewrite == "int8") return calibrate_int8;
  throw Error(ErrorCode::internal, "a rewrite cannot be calibrated",
              "`" + std::string(rewrite) + "` has no calibrator", "please report this");
}

}  // namespace ortune
