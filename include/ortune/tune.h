#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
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
#include "ortune/plan.h"
#include "ortune/settings.h"
#include "ortune/shape_ranges.h"
#include "ortune/tensor.h"
#include "ortune/transcriber.h"

namespace ortune {

/// Says why a candidate's outputs, one entry for each input, will not do; empty if they will.
using Measure = std::function<std::string(const std::vector<Tensors>& reference,
                                          const std::vector<Tensors>& candidate)>;

struct TuneOptions {
  /// Real inputs, of one kind. With none, inputs are generated.
  std::vector<std::string> texts;
  std::vector<Tensors> calls;
  MediaSource images;
  MediaSource clips;
  std::map<std::string, Shape> shapes;  ///< For generated tensors, by input name.
  /// For Gate::max_accuracy_loss, and ignored without it: the right class of each text or image, in
  /// their order, by its name or its index.
  std::vector<std::string> true_labels;

  Goal goal = Goal::throughput;
  /// The loosest accuracy to consider. Unset: `close` with real inputs, else `exact`.
  std::optional<Accuracy> accuracy;
  Gate gate;
  Measure measure;  ///< Takes the place of the task's own, for `close` and `fast`.
  /// Wall-clock time for the whole call, less any download of a runtime. Unset: what the model
  /// needs, from 20 s to 10 minutes, or to 20 if the accuracy check is slow. Loading and checking
  /// the model once may overrun it.
  std::optional<std::chrono::duration<double>> budget;
  /// On top of that, for providers other than the CPU to load and compile the model.
  std::chrono::duration<double> compile_budget = std::chrono::minutes(5);

  /// As in Plan. Empty: by the inputs and the model's files.
  std::string task;
  std::optional<std::string> query;  ///< For `rerank`. Unset: the start of the first text.
  EmbedOptions embed;                ///< Its length limit applies to `rerank` too.
  ClassifyOptions classify;
  TranscribeOptions transcribe;  ///< Only its language, translation and decoder.
  /// Empty: every runtime that is installed, or that is pinned if any is.
  std::string runtime;
  /// Empty: every provider that works here. Ones that are named are only compared with the CPU.
  std::vector<std::string> providers;
  std::optional<bool> cache;  ///< As in SessionOptions.
  ShapeRanges ranges;
  Overrides overrides;

  /// A candidate to race beside the defaults. Unset: the saved plan, if `use_saved_plan`.
  std::filesystem::path plan_file;
  bool use_saved_plan = true;
  bool save = true;  ///< Put the plan in the store, where sessions find it.

  // The plan is the fastest that keeps to these. If none does, tune() throws `over_limit`.
  /// For the time that the model takes on one batch, while all streams are busy.
  std::optional<std::chrono::duration<double>> max_p95;
  std::optional<std::uint64_t> max_memory;  ///< In bytes, for a process that runs the plan.

  /// First install the runtimes that could be faster on this machine, and race them too.
  bool install = false;
};

enum class Verdict {
  baseline,    ///< Plain ONNX Runtime, with every option at its default.
  chosen,      ///< The plan.
  no_gain,     ///< Not faster than a simpler candidate by more than the noise.
  slower,      ///< Measurably slower than the plan.
  inaccurate,  ///< Did not pass the gate.
  failed,      ///< Reported an error.
  crashed,     ///< Its process died.
  hung,        ///< Took many times as long as expected, and was stopped.
  unfinished,  ///< The budget ran out, or tuning was cancelled.
  over_limit,  ///< Took more time a batch, or more memory, than was allowed.
};

ORTUNE_API std::string_view to_string(Verdict verdict) noexcept;

/// One candidate, timed and checked in a child process.
struct Trial {
  std::string name;
  Settings settings;
  std::string runtime;
  std::vector<std::string> providers;
  Verdict verdict = Verdict::unfinished;
  std::string detail;                      ///< Why it was rejected, where there is more to say.
  std::optional<double> items_per_second;  ///< For the latency goal, the inverse of the mean.
  std::optional<Ratio> speedup;            ///< Over plain ONNX Runtime.
  std::optional<double> relative_error;
  int rounds = 0;
  std::string rewrites;  ///< As describe() gives them.
  /// For a candidate that lowers precision: on the held-out inputs if it has evidence, and else on
  /// those that candidates are chosen by.
  Quality quality;
  QualityEvidence evidence;
  std::optional<Ratio> over_careful;  ///< Its speed over ONNX Runtime set up with care.
  bool careful = false;               ///< This is ONNX Runtime set up with care.
  bool lossy = false;                 ///< It lowers precision.
  ModuleProviders module_providers;
};

/// The kinds of change that make a candidate faster.
enum class GainSource { batching, threads, fusion, precision, provider, options };

ORTUNE_API std::string_view to_string(GainSource source) noexcept;

/// What one kind of change contributed to a speed-up. It can be under 1.
struct Gain {
  GainSource source;
  double ratio = 1;
};

struct TuneReport {
  Plan plan;                       ///< The fastest.
  std::vector<Plan> stricter;      ///< The best at each stricter accuracy; they are saved too.
  std::filesystem::path saved_to;  ///< Empty if not saved.
  std::vector<Trial> trials;       ///< In the order they were started; the baseline is first.
  std::string items;     ///< What speeds count: `texts`, `images`, `clips`, `rows` or `calls`.
  std::string baseline;  ///< How plain ONNX Runtime was run.
  std::vector<std::string> notes;
  std::string worth_installing;  ///< A runtime that might be faster; empty if none is likely to be.
  double compile_seconds = 0;    ///< The part of `seconds` that the compile budget paid for.
  double seconds = 0;
  bool interrupted = false;
  Gate lossy_gate;  ///< The limits that lower precisions were held to.
  /// What the exact rewrites match and miss in the main graph; empty if they do not apply to it.
  std::vector<FusionReport> fusion;

  /// How ONNX Runtime was set up with care: the model as given, in sorted or fixed batches, with
  /// the better of threads and streams. Plan::over_careful is against this.
  std::string careful;
  /// Their product is Plan::over_careful. Each source is listed at most once, and only if the plan
  /// differs in it.
  std::vector<Gain> gains;
  /// What care itself gained over plain ONNX Runtime. Empty if plain ONNX Runtime was not timed.
  std::vector<Gain> gains_of_care;
  /// A sentence for each piece of speed that was left unused, with the reason.
  std::vector<std::string> unused;
  std::string inputs;       ///< Such as `2000 real texts` or `generated tensors`.
  std::string fingerprint;  ///< Of the results under the plan; empty if tuning was interrupted.
  /// Says how later commands' numbers differ from those before; empty if only by rounding.
  std::string changed_results;
  double budget_seconds = 0;  ///< As given, or as chosen for the model.
  /// A budget that would do, if this one was too short to try everything.
  std::optional<double> needed_seconds;
};

/// Finds the fastest settings that pass the gate on this machine. If the context is cancelled, it
/// returns the best plan so far, and throws only if nothing has been measured yet.
ORTUNE_API TuneReport tune(const Context& context, const Model& model,
                           const TuneOptions& options = {});

}  // namespace ortune
