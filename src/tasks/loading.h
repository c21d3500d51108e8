#pragma once

#include <functional>
#include <memory>

#include "engine/configure.h"
#include "pipeline/buckets.h"
#include "tasks/task.h"

namespace ortune {

struct Loaded {
  Configuration configuration;
  std::unique_ptr<Buckets> engine;
  /// Whether the graph proves, or the caller declares, that rows are independent of each other.
  std::function<bool()> independent;
};

/// Configures a model and calls `attempt`. If that throws ProviderError, the provider gives way to
/// the next, but only if `options` allow that or if it was ortune's own choice.
void with_fallback(const Context& context, const Model& model, const GraphUse& task,
                   const SessionOptions& options, const std::function<void(Configured)>& attempt);

/// Loads and warms up a model whose dimensions have been fixed, with that fallback.
Loaded load_graph(const Context& context, const Model& model, const GraphUse& task,
                  Batching batching, const SessionOptions& options);

}  // namespace ortune
