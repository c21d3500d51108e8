#pragma once

// The progress of work that has phases, such as tuning.

#include <cstddef>
#include <string>

#include "ortune/context.h"

namespace ortune::cli {

/// For a terminal to redraw: the time, the phase, what is being tried and the best so far. It is
/// no wider than `columns`.
std::string stage_line(const Progress& progress, std::size_t columns);
/// For a log, when a phase starts.
std::string stage_notice(const Progress& progress);

}  // namespace ortune::cli
