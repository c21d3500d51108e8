#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"

namespace ortune::cli {

struct RealInputs {
  std::vector<std::string> texts;
  std::vector<Tensors> calls;
};

/// What `--inputs` names, up to as much as is of use for timing a model.
RealInputs read_inputs(const Invocation& call, const Model& model);

}  // namespace ortune::cli
