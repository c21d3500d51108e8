#pragma once

// Compares speeds. A machine's speed drifts, so the entrants take turns in short rounds, and are
// compared only on rounds that both ran.

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "measure/budget.h"
#include "measure/runner.h"

namespace ortune {

/// Under this ratio a candidate has lost, however wide its interval still is.
inline constexpr double kClearLoss = 0.85;
/// A smaller gain is not worth a plan that is less simple.
inline constexpr double kLeastGain = 1.02;

struct Entrant {
  std::unique_ptr<Instance> instance;  ///< Null once it has left the race.
  std::map<int, Round> rounds;         ///< By their number in the race.
  double item_seconds = 0;             ///< Its recent time for one item.
};

struct Comparison {
  Ratio speedup;
  std::size_t rounds = 0;
};

/// `candidate` against `baseline`, over the rounds from `first_round` on that both ran.
std::optional<Comparison> compare(const Entrant& baseline, const Entrant& candidate,
                                  int first_round = 0);

/// Whether a candidate has earned the place of a simpler one: its gain is beyond the noise, and
/// large enough to matter.
bool is_gain(const std::optional<Comparison>& comparison);

/// Whether more rounds would be wasted on a challenger with this result against some rival.
bool is_hopeless(const std::optional<Comparison>& comparison);

struct DuelRules {
  std::size_t least_items = 1;  ///< A round is a multiple of this.
  double stage_seconds = 0;     ///< The whole stage's budget. A round takes a small share of it.
  Budget hurry;                 ///< Once this is spent, three rounds will do.
  Budget deadline;
};

/// Its entrants must be loaded for the same items.
class Race {
 public:
  /// Gives the timeout of an entrant's turn.
  using Timeout = std::function<double(const Entrant&)>;
  /// Takes the error of an entrant's turn, and returns whether the round goes on.
  using OnFailure = std::function<bool(Entrant&, const Error&)>;

  /// Times each entrant that is still loaded on the next items of the workload. By default there is
  /// no timeout, and errors are thrown.
  void play(std::vector<Entrant*> entrants, Load load, const Timeout& timeout = {},
            const OnFailure& on_failure = {});

  /// Plays rounds until the outcome is clear, and returns the challenger's speed over the leader's.
  std::optional<Comparison> duel(Entrant& leader, Entrant& challenger, const DuelRules& rules);

  [[nodiscard]] int next_round() const { return round_; }

 private:
  int round_ = 0;
  std::size_t next_item_ = 0;
};

}  // namespace ortune
