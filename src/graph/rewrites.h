#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "graph/document.h"
#include "graph/precision/calibration.h"
#include "ortune/fusion.h"
#include "ortune/recipe.h"

namespace ortune {

/// Raise this whenever a rewrite comes to make a different graph: it is part of the cache's keys.
inline constexpr int kRewritesVersion = 12;

inline constexpr const char* kFuseRewrite = "fuse";
inline constexpr const char* kUnsignedWeights = "unsigned_weights";
inline constexpr const char* kLstmStepRewrite = "lstm_step";
inline constexpr const char* kKernelsRewrite = "kernels";
inline constexpr const char* kGpuOpsRewrite = "gpu_ops";
inline constexpr const char* kScoresRewrite = "attention_scores";
inline constexpr const char* kCudaCheckRewrite = "cuda_check";
inline constexpr const char* kInt8ConvRewrite = "int8_conv";
inline constexpr const char* kInt16Rewrite = "int16";

/// Whether it writes ortune's own operators, which stock ONNX Runtime cannot load. Those come last.
bool needs_kernels(const Rewrite& rewrite);

struct RewriteSpec {
  std::string_view name;
  bool lossy = false;       ///< It changes the answers by more than rounding.
  bool calibrated = false;  ///< It cannot run without parameters, such as calibration gives.
  /// `parameters` is an object. For a wrong one it throws Json::exception, as reject_json() does.
  std::vector<FusionReport> (*run)(Document& document, const Json& parameters,
                                   const Evaluator& evaluate) = nullptr;
  Calibrator calibrate = nullptr;  ///< Null for a rewrite that learns nothing from inputs.
  bool needs_kernels = false;
  bool packs = false;           ///< It takes the parameter `panel`, which the processor decides.
  bool takes_promises = false;  ///< Its parameters are a task's Promises.
  std::string_view after;       ///< The rewrite whose operators it changes, if any.
};

std::span<const RewriteSpec> rewrite_specs();

/// Throws Error (`invalid_argument`) for an unknown name.
const RewriteSpec& find_rewrite(std::string_view name);

/// Returns a report for each pattern that the rewrite matched or missed. Throws Error
/// (`invalid_plan`) for wrong parameters; `document` is then as it was.
std::vector<FusionReport> apply(Document& document, const Rewrite& rewrite,
                                const Evaluator& evaluate);

/// Some rewrites take what `fuse` could not, and report for themselves what is still left. Before
/// one of those, this drops the misses so far.
void drop_misses_before(const Rewrite& rewrite, std::vector<FusionReport>& reports);

}  // namespace ortune
