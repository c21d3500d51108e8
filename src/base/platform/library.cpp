#include <fmt/format.h>

#include <utility>

#include "base/platform/common.h"
#include "ortune/error.h"

namespace ortune::platform {

void throw_load_error(const fs::path& library, std::string cause) {
  throw Error(ErrorCode::runtime, fmt::format("cannot load `{}`", to_text(library)),
              std::move(cause),
              "use a build for this system; `ortune runtime verify` checks those in the store");
}

}  // namespace ortune::platform
