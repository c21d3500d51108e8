#pragma once

#include <string>
#include <vector>

#include "measure/runner.h"
#include "ortune/tune.h"
#include "tasks/list.h"
#include "tune/precision/levels.h"
#include "tune/precision/offers.h"

namespace ortune {

/// Plain ONNX Runtime gets items in file order, up to this many at a time.
inline constexpr std::size_t kPlainBatch = 32;
/// Every child process is sent the timed items, so they are kept to about this size if possible.
inline constexpr std::size_t kMostTimedBytes = std::size_t{64} << 20U;
/// How many texts it takes to show whether padding matters.
inline constexpr std::size_t kPaddedTexts = 4;

struct TuningInputs {
  Workload timed;
  /// The timed items that the gate may look at, the most telling first. Of texts, the first is as
  /// long as a plain batch usually gets.
  std::vector<Item> checked;
  std::vector<Standard> standards;  ///< For lower precisions; empty if none was asked for.
  std::vector<Item> real;           ///< The user's items, compacted. Empty without standards.
  bool generated = false;
  std::vector<Part> parts;
  std::vector<std::string> notes;
  /// Such as `2000 real texts`, `493 labelled images` or `generated tensors`.
  std::string description;
};

/// Checks the options, opens the task, and samples or generates its items.
TuningInputs prepare_inputs(const Context& context, const Model& model, const Work& work,
                            const TuneOptions& options);

}  // namespace ortune
