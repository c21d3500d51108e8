#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ortune/tune.h"
#include "session/configure.h"
#include "tune/job.h"
#include "tune/precision/offers.h"

namespace ortune {

/// Plain ONNX Runtime gets texts in file order, this many at a time.
inline constexpr std::size_t kPlainBatch = 32;

struct Prepared {
  Job job;  ///< Lacks only the target.
  TaskKey task;
  DefaultSettings defaults;
  std::function<Tensors()> sample;  ///< Generated inputs of the main graph.
  std::vector<Part> parts;
  Accuracy accuracy = Accuracy::exact;  ///< The loosest that was asked for.
  /// The real inputs, each once. Unset if only exact candidates are to be tried.
  std::optional<Job> real;
  std::vector<std::string> notes;
};

/// Checks the options, decides on the task, and samples or generates the inputs.
Prepared prepare(const Context& context, const Model& given, const TuneOptions& options);

}  // namespace ortune
