#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ortune/context.h"
#include "ortune/embedder.h"
#include "ortune/export.h"
#include "ortune/fusion.h"
#include "ortune/media_source.h"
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

  /// Write the graph that tune() would try first on this provider, which need not exist here.
  /// `session` must then have no recipe and no plan file. The members below apply only to this.
  std::string provider;
  std::vector<std::string> without;  ///< Steps of the provider's recipe to leave out.
  std::string task;                  ///< As in TuneOptions.
  EmbedOptions embed;
  /// Real inputs of one kind, on a sample of which `fp16` is calibrated.
  std::vector<std::string> texts;
  std::vector<Tensors> calls;
  MediaSource images;
  MediaSource clips;
};

struct Exported {
  std::vector<std::filesystem::path> files;  ///< The graph, then any weights: `FILENAME.data`.
  Recipe recipe;                             ///< What was done to the graph.
  std::optional<Plan> plan;                  ///< Where that came from.
  // These two only for a provider.
  std::vector<FusionReport> fusion;
  std::vector<std::string> notes;  ///< What the file assumes, and what was chosen for it.
};

/// Writes the rewritten graph as an ONNX file for stock ONNX Runtime. Each file appears whole or
/// not at all, and the model's own files are never replaced.
ORTUNE_API Exported export_model(const Context& context, const Model& model,
                                 const std::filesystem::path& path,
                                 const ExportOptions& options = {});

}  // namespace ortune
