#include "graph/precision/calibrators.h"

#include "graph/precision/fp16.h"
#include "graph/precision/int8.h"
#include "graph/precision/static_int8.h"
#include "ortune/error.h"

namespace ortune {

Calibrator calibrator_of(std::string_view rewrite) {
  if (rewrite == "int8") return calibrate_int8;
  if (rewrite == "static_int8") return calibrate_static_int8;
  if (rewrite == "fp16") return calibrate_fp16;
  throw Error(ErrorCode::internal, "a rewrite cannot be calibrated",
              "`" + std::string(rewrite) + "` has no calibrator", "please report this");
}

}  // namespace ortune
