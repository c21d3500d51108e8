#pragma once

#include <functional>
#include <memory>

#include "engine/configure.h"
#include "pipeline/buckets.h"

namespace ortune {

struct Loaded {
  Configuration configuration;
  std::unique_ptr<Buckets> engine;
  /// Whether the graph proves, or the caller declares, that rows are independent of each other.
  std::function<bool()> independent;
};

/// A task's last word on the settings and ranges, once the providers are known.
using Adjust =
    std::function<void(Settings& settings, ShapeRanges& ranges, const Providers& providers)>;

/// Configures a model and calls `attempt`. If that throws ProviderError, the provider gives way to
/// the next, but only if `options` allow that or if it was ortune's own choice.
void with_fallback(const Context& context, const Model& model, const GraphUse& task,
                   const SessionOptions& options, const std::function<void(Configured)>& attempt);

/// In that way, loads and warms up a model whose dimensions have been fixed.
Loaded load(const Context& context, const Model& model, const GraphUse& task,
            const SessionOptions& options, const Adjust& adjust);

}  // namespace ortune
