#pragma once

#include <cstddef>
#include <map>
#include <optional>

#include "tune/race.h"
#include "tune/trial_runner.h"

namespace ortune {

/// Times two trials that are loaded against each other, in turns, until the outcome is plain.
class Duels {
 public:
  /// Of a workload of `units`, a round takes at least `least`, and otherwise a share of `budget`.
  Duels(TrialRunner& runner, std::size_t units, std::size_t least, double budget);

  /// The challenger's speed over the leader's. From `hurry` on, three rounds will do; at `deadline`
  /// it throws.
  std::optional<Comparison> run(std::size_t leader, std::size_t challenger, double hurry,
                                double deadline);
  /// 0 if it has not been timed.
  [[nodiscard]] double unit_seconds(std::size_t id) const;

 private:
  double time(std::size_t id, std::size_t units, double deadline);

  TrialRunner& runner_;
  std::size_t units_;
  std::size_t least_;
  double round_seconds_;
  std::size_t next_unit_ = 0;
  std::map<std::size_t, double> paces_;
};

}  // namespace ortune
