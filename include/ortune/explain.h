#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/classifier.h"
#include "ortune/context.h"
#include "ortune/embedder.h"
#include "ortune/export.h"
#include "ortune/fusion.h"
#include "ortune/media_source.h"
#include "ortune/model.h"
#include "ortune/session_options.h"
#include "ortune/tensor.h"
#include "ortune/transcriber.h"

namespace ortune {

/// Times are those of one call.
struct ProviderShare {
  std::string provider;
  std::size_t nodes = 0;  ///< As they ran: what a provider has fused or compiled counts once.
  /// How many of the graph's nodes its compiled partitions stand for, where the runtime tells.
  std::optional<std::size_t> compiled_from;
  std::size_t partitions = 0;  ///< Runs of consecutive nodes on this provider.
  double seconds = 0;
  double share = 0;
};

/// The nodes of one operator on one provider.
struct NodeGroup {
  std::string op;
  std::string provider;
  std::vector<std::string> nodes;
  double seconds = 0;
  double share = 0;
  std::string reason;       ///< For those left on the CPU.
  std::string remedy;       ///< Where one is known.
  std::uint64_t bytes = 0;  ///< Of their outputs. For copies, that is what crosses the bus.
};

/// Where a model's nodes ran, by ONNX Runtime's profile.
struct ORTUNE_API Placement {
  /// The share of the time that a provider, with or without options, had; 0 if it ran nothing.
  [[nodiscard]] double share_of(std::string_view provider) const;

  Configuration configuration;
  std::string inputs;  ///< The shapes that were run.
  double seconds = 0;  ///< Of one call. The providers' times add up to it.
  std::vector<ProviderShare> providers;
  /// The time outside any node. A gap before a node counts for that node's provider. The rest is
  /// spent on waiting for the device and on copies, and counts for the first provider that ran.
  double unattributed_seconds = 0;

  // The costliest first.
  std::vector<NodeGroup> operators;
  std::vector<NodeGroup> copies;            ///< Between devices, inside the graph.
  std::vector<NodeGroup> left_on_cpu;       ///< Empty if the CPU is all that was asked for.
  std::vector<NodeGroup> shape_arithmetic;  ///< Also on the CPU, where it does no harm.

  /// CoreML's estimate of the share of its cost on `cpu`, `gpu` and `neural_engine`, if it logged
  /// one.
  std::map<std::string, double> compute_plan;
  /// What the recipe's rewrites fused and missed. With no recipe, what `fuse` and `kernels` would.
  std::vector<FusionReport> fusion;
  std::vector<std::string> notes;
};

struct ExplainOptions {
  SessionOptions session;
  std::string task;                  ///< As in TuneOptions.
  std::optional<std::string> query;  ///< For `rerank`. Unset: the start of the first text.
  EmbedOptions embed;                ///< Its length limit applies to `rerank` too.
  ClassifyOptions classify;
  TranscribeOptions transcribe;  ///< Only its language, translation and decoder.
  /// Real inputs, of which one batch or the first call is run. With none, some are generated.
  std::vector<std::string> texts;
  std::vector<Tensors> calls;
  MediaSource images;
  MediaSource clips;
};

/// Loads the model in a child process, as a Session or an Embedder would, and profiles some calls.
ORTUNE_API Placement explain(const Context& context, const Model& model,
                             const ExplainOptions& options = {});

}  // namespace ortune
