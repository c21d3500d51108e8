#pragma once

// How to load a model: the flags and variables, on top of what `ortune.toml` says about it.

#include "cli/commands.h"
#include "tasks/list.h"

namespace ortune::cli {

/// The model that MODEL, `--file` and `--module` name.
Model open_model(const Invocation& call);

/// Arguments::options, with what the configuration adds.
OptionValues loading_values(const Invocation& call, const Model& model);
SessionOptions session_options(const Invocation& call, const Model& model);

/// The flags are its `options`, and the configuration gives its `defaults`.
TaskRequest task_request(const Invocation& call, const Model& model);
/// The flags over the defaults, for a command that knows its task.
OptionValues task_values(const Invocation& call, const Model& model);

/// For a further module of a model whose main graph has the options `main`. It takes `providers` if
/// there are any. Otherwise its providers are empty if they are the main graph's.
SessionOptions module_options(const Invocation& call, const Model& module,
                              const SessionOptions& main, const Words& providers);
/// For all modules of `task`, which was opened on `model`.
LoadOptions load_options(const Invocation& call, const Model& model, const Task& task);

}  // namespace ortune::cli
