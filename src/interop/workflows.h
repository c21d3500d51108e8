#pragma once

// The workflows with their options by name. Each returns its command's JSON document.

#include <optional>
#include <string>
#include <string_view>

#include "tasks/task.h"

namespace ortune::interop {

std::string tune(const Context& context, const OptionValues& options, const Model& model,
                 RealInputs inputs, Measure measure = {});
std::string explain(const Context& context, const OptionValues& options, const Model& model,
                    RealInputs inputs);
std::string bench(const Context& context, const OptionValues& options, const Model& model,
                  RealInputs inputs);
std::string doctor(const Context& context, const OptionValues& options,
                   const std::optional<Model>& model);
std::string install_runtime(const Context& context, const OptionValues& options,
                            std::string_view spec);
std::string inspect(const Model& model);

}  // namespace ortune::interop
