#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/model.h"
#include "ortune/session_options.h"

namespace ortune {

struct RewriteInfo {
  std::string name;
  bool lossy = false;  ///< It changes the answers by more than rounding.
};

/// The rewrites that need no parameters, and so can be put into a Recipe by name alone.
ORTUNE_API std::vector<RewriteInfo> list_rewrites();

struct ExportOptions {
  /// Its recipe, or else the plan that it selects, whatever task that was tuned for. A named
  /// dimension that has one size is fixed.
  SessionOptions session;
  /// Put the large weights into a second file, as is always done for a model over 2 GB.
  bool external_data = false;
};

struct Exported {
  std::vector<std::filesystem::path> files;  ///< The graph, then any weights: `FILENAME.data`.
  Recipe recipe;                             ///< What was done to the graph.
  std::optional<Plan> plan;                  ///< Where that came from.
};

/// Writes the rewritten graph as an ONNX file for stock ONNX Runtime. Each file appears whole or
/// not at all, and the model's own files are never replaced.
ORTUNE_API Exported export_model(const Context& context, const Model& model,
                                 const std::filesystem::path& path,
                                 const ExportOptions& options = {});

}  // namespace ortune
