#pragma once

#include <filesystem>

#include "engine/open_session.h"
#include "engine/ort_options.h"

namespace ortune {

/// Replaces the handle of `session` with one for `graph`, which is the model's file or a form of
/// it. An empty path loads a model that is in memory. `session` must have its environment and log.
/// If ONNX Runtime refuses the graph, throws Error (`invalid_model`) on the CPU, and otherwise
/// ProviderError.
void create_session(const SessionRequest& request, const std::filesystem::path& graph,
                    const LoadExtras& extras, OpenSession& session);

}  // namespace ortune
