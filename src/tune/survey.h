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

struct Survey {
  Candidate baseline;  ///< Plain ONNX Runtime, at an optimisation level that the model loads at.
  std::size_t baseline_batch = 1;  ///< The items or rows in one of its calls.
  Workload work;                   ///< It has `rows` if its calls may be cut for timing.
  std::vector<Item> checked;       ///< As many as there is time for.
  Results reference;               ///< For each of `checked`, run by itself.
  /// The most rows that a call of the graph may get. 0 for texts and clips, and unless the rows are
  /// independent.
  std::size_t rows = 0;
  bool random = false;   ///< The same input gave different outputs.
  std::string variance;  ///< How batching changes the answers; empty if it does not.

  /// The work in each timed item: its tokens, its rows, or else 1.
  std::vector<double> sizes;
  double mean_size = 1;
  double pace = 0;             ///< Seconds for a unit of work, on all threads.
  double slowest_seconds = 0;  ///< For the slowest checked item.
  double start_seconds = 0;    ///< For loading and checking a candidate.

  /// For what speeds count: a text, a picture, a clip, a row, or a call that cannot be cut.
  [[nodiscard]] double item_size() const { return work.rows.empty() ? mean_size : 1; }
};

Survey run_survey(const Tuning& tuning, const Budget& deadline);

/// The tokens of each text.
std::vector<std::size_t> lengths_of(const Task& task, std::span<const Item> texts);

}  // namespace ortune
