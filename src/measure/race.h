#pragma once

// Compares speeds. A machine's speed drifts, so the entrants take turns in short rounds, and are
// compared only on rounds that both ran.

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "measure/runner.h"
#include "measure/statistics.h"

namespace ortune {

struct Entrant {
  std::unique_ptr<Instance> instance;  ///< Null while it is not loaded.
  std::map<int, Round> rounds;         ///< By their number in the race.
  std::map<int, double> log_paces;     ///< Likewise: the logarithm of each round's pace.
  double pace = 0;                     ///< Its recent seconds for a unit of work.
};

/// One entrant's part in a round.
struct Turn {
  Load load;        ///< The race sets `first`.
  double work = 0;  ///< What the load holds, in any unit; 0 counts Round::items.
  double timeout = INFINITY;
};

/// Its entrants must be loaded for the same items.
class Race {
 public:
  /// Takes the entrant and the item that the round starts at.
  using TurnOf = std::function<Turn(const Entrant&, std::size_t first)>;
  using OnFailure = std::function<void(Entrant&, const Error&)>;

  /// Times each entrant that is loaded on the next items of the workload. Without `on_failure`,
  /// errors are thrown.
  void play(std::vector<Entrant*> entrants, const TurnOf& turn_of, const OnFailure& on_failure);
  /// The same load for all, with no timeout.
  void play(std::vector<Entrant*> entrants, const Load& load);

  /// `candidate` against `baseline`, over the rounds from `first_round` on that both ran.
  [[nodiscard]] std::optional<Comparison> compare(const Entrant& baseline, const Entrant& candidate,
                                                  int first_round = 0) const;
  /// From all rounds so far. It lets a few rounds settle a comparison on a quiet machine.
  [[nodiscard]] const Noise& noise() const { return noise_; }
  [[nodiscard]] int next_round() const { return round_; }

 private:
  void learn_noise(const std::vector<Entrant*>& entrants, int number);

  int round_ = 0;
  std::size_t next_item_ = 0;
  std::size_t changes_ = 0;  ///< That `noise_` is made from.
  Noise noise_;
};

}  // namespace ortune
