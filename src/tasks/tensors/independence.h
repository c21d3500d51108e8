#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ortune/model.h"
#include "ortune/runtime.h"
#include "ortune/tensor.h"

namespace ortune {

using RunCall = std::function<Tensors(const Tensors&)>;

/// Tests whether calls like these may be cut along their first axis. If so, returns about how many
/// seconds a row takes.
std::optional<double> probe_rows(const RunCall& run, const GraphInfo& graph,
                                 const std::vector<Tensors>& calls);

/// The same test on one call of any size. Nothing if that call fails.
std::optional<bool> are_rows_independent(const RunCall& run, const GraphInfo& graph,
                                         const Tensors& call);

/// The same on the CPU, on generated inputs in the shapes of `sample`. The store keeps the verdict.
std::optional<bool> check_independence(const Context& context, const Runtime& runtime,
                                       const Model& model, const std::function<Tensors()>& sample);

}  // namespace ortune
