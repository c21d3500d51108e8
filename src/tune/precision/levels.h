#pragma once

// The gate at `close` and `fast`.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/tune.h"
#include "tune/gate.h"
#include "tune/precision/bounds.h"

namespace ortune {

/// What a candidate's answers to some inputs come to.
struct Assessment {
  Quality quality;
  Losses losses;
  std::size_t inputs = 0;
  double relative_error = 0;
  std::string broken;  ///< What no level allows.
  /// What the caller's own measure said, which then counts instead of the task's.
  std::optional<std::string> objection;
};

/// Each of the lists has an entry for each input.
Assessment assess(std::string_view task, const std::vector<Tensors>& reference,
                  const Answers& answers, const Measure& measure);

/// What a candidate must meet to be saved as a plan of this level.
struct Standard {
  Accuracy level = Accuracy::close;
  Gate gate;  ///< It has all of the limits that apply, and no others.
};

/// The strictest first. A plan is `close` only by that level's own limits, so those that the caller
/// has loosened make a standard for `fast`. A caller's own measure leaves one, with no limits.
std::vector<Standard> standards_for(std::string_view task, Accuracy asked, const Gate& gate,
                                    bool own_measure);

/// One use of the held-out inputs. An assessment of other inputs foretells what it would find.
struct Look {
  std::size_t inputs = 0;
  double risk = kRisks[0];
};

QualityEvidence evidence_of(const Standard& standard, const Assessment& assessment, Look look);

struct Shortfall {
  std::string failure;  ///< Each limit that was missed, and by how much; empty if none was.
  /// About how much of the candidate's squared error would pass; 0 where less of it is no help.
  double tolerable = 1;
};

/// A limit on a share or a mean is met only if its bound meets it.
Shortfall check(const Standard& standard, const Assessment& assessment, Look look);

/// The fewest held-out inputs on which a candidate without a flaw would pass. Nothing if a million
/// would not do, as for a limit of 100%.
std::optional<std::size_t> inputs_to_show(const Standard& standard, double risk = kRisks[0]);

}  // namespace ortune
