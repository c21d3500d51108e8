#pragma once

// The first stage of tuning runs the model as given. That yields the gate's reference answers, and
// the rough times from which the later stages size their rounds.

#include <cstddef>
#include <string>
#include <vector>

#include "measure/budget.h"
#include "measure/runner.h"

namespace ortune {

struct Tuning;

/// Rough sizes and times, known before any candidate has been timed.
struct Scale {
  std::size_t items = 1;        ///< In the workload.
  std::size_t block = 1;        ///< Rounds are whole multiples of this many items.
  double item_seconds = 0;      ///< For a typical item.
  double baseline_seconds = 0;  ///< For an item in the baseline's padded batches.
  double slowest_seconds = 0;   ///< For the slowest item.
  double start_seconds = 0;     ///< For loading and checking a candidate.
  /// In a shorter round, one slow item would leave the other streams idle, as no real run does.
  double least_round_seconds = 0;
};

struct Survey {
  Candidate baseline;  ///< Plain ONNX Runtime, at an optimisation level that the model loads at.
  std::size_t baseline_batch = 1;  ///< The items in one of its calls.
  Workload work;  ///< The timed items, with large calls cut to a size that can be timed.
  std::vector<Item> checked;  ///< As many as there is time for.
  Results reference;          ///< For each of `checked`, run by itself.
  /// The most rows that a call of the graph gets. 0 for texts and clips, and unless the rows are
  /// independent.
  std::size_t rows = 0;
  bool random = false;   ///< The same input gave different outputs.
  std::string variance;  ///< How batching changes the answers; empty if it does not.
  Scale scale;
};

Survey run_survey(const Tuning& tuning, const Budget& deadline);

}  // namespace ortune
