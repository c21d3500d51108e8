#pragma once

#include "cli/commands.h"

namespace ortune::cli {

/// The one call of `run`: its arrays, and what the model's tokenizer and preprocessor make of its
/// texts, pictures and audio. An array takes the place of such an input of the same name.
Tensors read_run_inputs(const Invocation& call, const Model& model);

}  // namespace ortune::cli
