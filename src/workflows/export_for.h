#pragma once

// The graph that `tune` would try first on a provider, made without that provider.

#include <string>
#include <vector>

#include "ortune/rewrites.h"
#include "ortune/runtime.h"
#include "tasks/list.h"

namespace ortune {

struct GraphForProvider {
  Model model;                    ///< With any head of its task.
  std::vector<Rewrite> rewrites;  ///< Calibrated, with the task's promises and any fixed sizes.
  std::vector<std::string> notes;
};

GraphForProvider graph_for_provider(const Context& context, const Runtime& runtime,
                                    const Model& model, const Work& work,
                                    const ExportOptions& options);

/// The rewrite that fixes each named dimension that has one size; nothing if there is none.
std::optional<Rewrite> fixing(const Model& model, const ShapeRanges& ranges);

/// For fronts, as in by_name.h.
ORTUNE_API Exported export_model(const Context& context, const Model& model,
                                 const std::filesystem::path& path, const Work& work,
                                 const ExportOptions& options);

}  // namespace ortune
