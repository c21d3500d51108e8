#pragma once

#include <string>
#include <utility>

#include "ortune/error.h"

namespace ortune {

/// The Error (`invalid_plan`) that Plan::load() throws for a plan that a later release can read.
class NewerPlan : public Error {
 public:
  explicit NewerPlan(std::string message)
      : Error(ErrorCode::invalid_plan, std::move(message),
              "it was made by a newer release of ortune", "upgrade ortune, or pass `--plan none`") {
  }
};

}  // namespace ortune
