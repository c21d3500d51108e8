#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"
#include "ortune/explain.h"
#include "ortune/media_source.h"

namespace ortune::cli {

struct RealInputs {
  std::vector<std::string> texts;
  std::vector<Tensors> calls;
  /// These decode as they are asked, and leave out a bad file with a warning.
  MediaSource images;
  MediaSource clips;
};

/// What `--inputs` names, up to as much as is of use for timing a model.
RealInputs read_inputs(const Invocation& call, const Model& model);

/// Those, with the task and its flags.
ExplainOptions work_of(const Invocation& call, const Model& model);

/// The module that a value of `--inputs` is for, as in `encoder=audio.npz`; empty if it names none.
std::string module_fed_by(const std::string& value, const std::vector<std::string>& modules);

/// The flags and variables, on top of what `ortune.toml` says about this module.
SessionOptions session_options(const Invocation& call, const Model& model);

}  // namespace ortune::cli
