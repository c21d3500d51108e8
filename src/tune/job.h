#pragma once

// What passes between tune() and its child processes.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "measure/workload.h"
#include "ortune/embedder.h"
#include "ortune/model.h"
#include "ortune/recipe.h"
#include "ortune/shape_ranges.h"
#include "ortune/tensor.h"
#include "tasks/names.h"

namespace ortune {

inline constexpr std::string_view kSurvey = "survey";
inline constexpr std::string_view kStartTrial = "start_trial";
inline constexpr std::string_view kTimeTrial = "time_trial";
inline constexpr std::string_view kLoadTrial = "load_trial";

/// Every child is sent the inputs, so they are kept to about this size where they can be.
inline constexpr std::size_t kMostJobBytes = std::size_t{16} << 20U;

/// How many texts it takes to show whether padding matters.
inline constexpr std::size_t kPaddedTexts = 4;

/// What a trial runs on.
struct Target {
  std::string runtime;  ///< The library's path.
  std::vector<std::string> providers;
  std::vector<Rewrite> rewrites;
  bool settled = false;  ///< It has won, so its rewritten graph is worth keeping in the cache.

  friend bool operator==(const Target&, const Target&) = default;
};

/// What a job of `transcribe` takes of TranscribeOptions and SpeechJob.
struct SpeechChoices {
  std::string language;
  bool translate = false;
  std::string decoder;
  std::size_t forced_tokens = 0;
};

/// The model and the inputs that every trial runs. It has either texts or calls; a call is a
/// clip for `transcribe`, and preprocessed pictures for `classify`.
struct Job {
  Model model;
  std::string task = kTensorsTask;
  Target target;
  ShapeRanges ranges;
  bool cache = true;
  Goal goal = Goal::throughput;
  EmbedOptions embed;
  SpeechChoices speech;
  std::vector<std::string> texts;
  std::optional<std::string> query;  ///< Set for a cross-encoder, whose texts are documents.
  std::vector<Tensors> calls;
  /// The units that the gate looks at. Of texts, the first is as long as a plain batch usually
  /// gets.
  std::vector<std::size_t> checked;
  bool independent_rows = false;
  bool by_row = false;  ///< Answers are given for each row, and not for each call.

  [[nodiscard]] bool is_text() const { return task == kEmbedTask || task == kRerankTask; }
  /// Whether its calls are the graph's own inputs.
  [[nodiscard]] bool is_tensors() const { return task == kTensorsTask || task == kClassifyTask; }
  [[nodiscard]] std::size_t units() const { return is_text() ? texts.size() : calls.size(); }
};

/// What running the model as given has shown.
struct Survey {
  /// Replace the job's: calls are cut to a size that can be timed, and only as many units are
  /// checked as there is time for.
  std::vector<Tensors> calls;
  std::vector<std::size_t> checked;
  bool independent_rows = false;

  std::vector<Tensors> reference;  ///< For the checked units, each run by itself.
  std::vector<Tensors> padded;     ///< For the first few checked texts, run as one batch.
  std::vector<double> seconds;     ///< What each unit of `reference` took.
  bool random = false;             ///< The same input gave different outputs.
  Optimization optimization = Optimization::all;  ///< The level at which it loaded.
};

/// For a job that is not of tensors. The task is handed `call_size` units at a time; 0 for all.
std::unique_ptr<Workload> load_task_workload(const Context& context, const Job& job,
                                             const SessionOptions& options, std::size_t call_size);

/// The inputs of the main graph for each item by itself.
std::vector<Tensors> feeds_of(const Context& context, const Job& job);

/// Calls of `rows` rows, or fewer if a call has no more. What is left over is dropped.
std::vector<Tensors> cut_calls(const Job& job, std::size_t rows);

/// For a child: the parent has given the notices about the model already.
Context quieter(const Context& context);

Json to_message(const Job& job);
Job job_from(const Json& message);
Json to_message(const Survey& survey);
Survey survey_from(const Json& message);

}  // namespace ortune
