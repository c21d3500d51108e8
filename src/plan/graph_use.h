#pragma once

#include <functional>
#include <map>
#include <string>

#include "graph/promises.h"
#include "ortune/model.h"
#include "ortune/settings.h"
#include "ortune/shape_ranges.h"
#include "ortune/tensor.h"
#include "providers/choice.h"

namespace ortune {

/// A task, with the options that affect its results. Plans are found by it, so its strings must
/// stay as they were released.
struct TaskKey {
  std::string name;
  std::map<std::string, std::string> options;
};

/// The entry of TaskKey::options that holds the graph's Head as JSON, if the task gives it one.
inline constexpr const char* kHeadKey = "head";

/// A task's settings on the CPU when there is no plan.
using DefaultSettings = Settings (*)(int threads, Goal goal);

/// How a task uses its main graph.
struct GraphUse {
  TaskKey key;
  DefaultSettings defaults;
  std::function<Tensors()> sample;  ///< Generated inputs, on which to check a provider or a recipe.
  Promises promises;
  /// The graph for a device with memory of its own. It may get a head, so that less is downloaded.
  std::function<Model(const Model&)> for_device = [](const Model& graph) { return graph; };
  /// Has the last word on the settings and ranges, once the providers are known.
  std::function<void(Settings&, ShapeRanges&, const Providers&)> adjust =
      [](Settings&, ShapeRanges&, const Providers&) {};
};

}  // namespace ortune
