#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/configure.h"
#include "ortune/tune.h"
#include "tune/job.h"
#include "tune/precision/levels.h"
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
  std::vector<Standard> standards;  ///< For lower precisions; empty if none was asked for.
  /// The real inputs. Unset if there are none, or no standards.
  std::optional<Job> real;
  std::vector<std::string> notes;
};

/// What lower precisions have to meet, given whether there are real inputs.
std::vector<Standard> standards_asked(std::string_view task, const TuneOptions& options, bool real);

/// Checks the options, decides on the task, and samples or generates the inputs.
Prepared prepare(const Context& context, const Model& given, const TuneOptions& options);

}  // namespace ortune
