#pragma once

// The gate at `close` and `fast`.

#include <optional>
#include <string>
#include <string_view>

#include "ortune/tune.h"
#include "tune/gate.h"

namespace ortune {

/// What a candidate's answers to the held-out inputs come to.
struct Assessment {
  Quality quality;
  double relative_error = 0;
  std::string broken;  ///< What no level allows.
  /// What the caller's own measure said, which then counts instead of the task's.
  std::optional<std::string> objection;
};

/// Each of the lists has an entry for each input.
Assessment assess(std::string_view task, const std::vector<Tensors>& reference,
                  const Answers& answers, const Measure& measure);

struct Shortfall {
  std::string failure;  ///< Each limit that was missed, and by how much; empty if none was.
  /// About how much of the candidate's squared error would pass; 0 where less of it is no help.
  double tolerable = 1;
};

/// The limits that `gate` leaves unset are the level's own.
Shortfall check(Accuracy level, const Gate& gate, const Assessment& assessment);

/// `gate` with the level's own limits filled in, for the measures that `quality` has.
Gate limits_at(Accuracy level, Gate gate, const Quality& quality);

}  // namespace ortune
