#pragma once

#include <string>

#include "cli/loading.h"

namespace ortune::cli {

/// What `--inputs` names, up to as much as is of use for timing a model. Pictures and audio are
/// decoded when they are asked for, and a bad file is left out with a warning. With
/// `--max-accuracy-loss`, their labels are read too.
RealInputs read_inputs(const Invocation& call, const Model& model);

/// The same inputs, with the task and its options.
Work read_work(const Invocation& call, const Model& model);

/// Up to `most_samples` of a recording, as Clip::samples.
Tensor read_clip(const Invocation& call, const std::filesystem::path& file,
                 std::size_t most_samples);

/// The module that a value of `--inputs` is for, as in `encoder=audio.npz`; empty if it names none.
std::string module_fed_by(const std::string& value, const Words& modules);

}  // namespace ortune::cli
