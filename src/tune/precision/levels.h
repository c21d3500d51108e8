#pragma once

// The gate at `close` and `fast`.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ortune/tune.h"
#include "tasks/task.h"
#include "tune/gate.h"
#include "tune/precision/bounds.h"

namespace ortune {

/// The quality of a candidate's answers to some inputs.
struct Assessment {
  Quality quality;
  Losses losses;
  std::size_t inputs = 0;
  double relative_error = 0;
  std::string broken;  ///< A fault that no level allows, such as NaN.
  /// What the caller's own measure said, which then counts instead of the task's.
  std::optional<std::string> objection;
  double chance = 0;  ///< With true labels, the accuracy of guessing.
};

/// Each of the lists has an entry for each input, except that `items` may hold several rows each.
/// If they have true classes, accuracy is measured too.
Assessment assess_answers(const Task& task, std::span<const Item> items, const Results& reference,
                          const Answers& answers, const Measure& measure);

/// What a candidate must meet to be saved as a plan of this level.
struct Standard {
  Accuracy level = Accuracy::close;
  Gate gate;                      ///< It has all of the limits that apply, and no others.
  std::span<const Limit> limits;  ///< The task's, which say what those in `gate` measure.
};

/// The strictest first. A plan is `close` only by that level's own limits, so limits that the
/// caller has loosened make a standard for `fast`, as does a limit on the accuracy loss. With the
/// caller's own measure there is one standard, without limits. With neither that nor `limits` there
/// is none.
std::vector<Standard> standards_for(std::span<const Limit> limits, Accuracy asked, const Gate& gate,
                                    bool own_measure);

/// One check on the held-out inputs. An assessment of other inputs predicts what it would find.
struct HeldOutCheck {
  std::size_t inputs = 0;
  double risk = kRisks[0];
};

QualityEvidence evidence_of(const Standard& standard, const Assessment& assessment,
                            HeldOutCheck on);

struct Shortfall {
  std::string failure;  ///< Each limit that was missed, and by how much; empty if none was.
  /// About how much of the candidate's squared error would pass; 0 where less of it is no help.
  double tolerable = 1;
};

/// A limit on a share or a mean is met only if its bound meets it. A prediction of the accuracy
/// loss, from fewer inputs than `on` has, gives the candidate the benefit of the doubt.
Shortfall check(const Standard& standard, const Assessment& assessment, HeldOutCheck on);

/// The fewest held-out inputs on which a candidate without a flaw would pass. Nothing if a million
/// would not do, as for a limit of 100%.
std::optional<std::size_t> inputs_to_show(const Standard& standard, double risk = kRisks[0]);

}  // namespace ortune
