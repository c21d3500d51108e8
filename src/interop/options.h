#pragma once

// Which options each call of C and Python takes. A `call` is the name of a task or a workflow, or
// `context`, `model` or `batcher`.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/task.h"
#include "workflows/option_tables.h"

namespace ortune::interop {

/// The options that no struct of the library has.
struct FrontOptions {
  std::filesystem::path config;
  std::string task;
  bool concurrent = false;
  std::filesystem::path output;
};

std::vector<const Schema*> tables_of(std::string_view call);

/// Returns `options`. Throws Error (`invalid_argument`) for a name that `call` does not take.
OptionValues checked(const OptionValues& options, std::string_view call);

/// The options of a call that loads a model, on top of those in the file that `config` names.
struct ModelCall {
  FrontOptions front;
  TaskRequest request;
  OptionValues values;  ///< For the structs of the session and the workflow.
};

ModelCall model_call(const Context& context, const Model& model, const OptionValues& options,
                     std::string_view call);

/// For one call of an embedder. `name` is a kind of text, one of the model's prompts, or empty.
OptionValues prompt_options(std::string_view name);

}  // namespace ortune::interop
