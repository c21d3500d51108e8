#pragma once

// Turns the rounds of a benchmark into the figures of a BenchRow.

#include <span>

#include "measure/load.h"
#include "ortune/bench.h"

namespace ortune {

/// Whether the last rounds of a warm-up have stopped getting faster.
bool has_settled(std::span<const Round> rounds);

/// Sets the row's latencies, speed, CPU time, steps, memory and noise.
void summarise(std::span<const Round> rounds, BenchRow& row);

/// Sets its speed over `baseline`, which ran the same rounds.
void compare_rounds(std::span<const Round> baseline, std::span<const Round> rounds, BenchRow& row);

}  // namespace ortune
