#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "ortune/settings.h"

namespace ortune {

/// Indices of inputs that run together, the longest first.
using Batch = std::vector<std::size_t>;

/// Reasons to make fewer batches.
struct BatchHints {
  bool skips_padding = false;  ///< The graph computes next to nothing for it.
  bool others_busy = false;    ///< Other calls keep the streams at work.
};

/// Groups inputs of these lengths into batches, the longest inputs first, within the settings'
/// `batch` and `batch_tokens`. Under a token budget, a batch also ends early rather than carry much
/// padding, and the last batches shrink so that the streams finish together.
std::vector<Batch> plan_batches(std::span<const std::size_t> lengths, const Settings& settings,
                                BatchHints hints = {});

}  // namespace ortune
