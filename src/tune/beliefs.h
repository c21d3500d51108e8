#pragma once

// What all rounds so far say about the speed of any candidate, even one that has not run.
//
// The logarithm of a speed is a sum of effects: of the form, the layout of threads, each doubling
// of the batch, each option, and their interactions. So a round also informs the candidates that
// share an effect with those that ran, which makes the search far cheaper on a noisy machine. The
// effects have Gaussian priors, and a Kalman filter updates them. The report never uses these
// estimates, only measurements.

#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "measure/race.h"

namespace ortune {

struct Entry;

/// Of the logarithm of a speed ratio.
struct Belief {
  /// The expected value of the amount by which it exceeds `margin`, or of 0 where it does not.
  [[nodiscard]] double expected_excess(double margin) const;
  /// What a measurement with this standard error is expected to gain, by changing the answer to
  /// whether it exceeds `margin`.
  [[nodiscard]] double worth_of_measuring(double margin, double error) const;

  double mean = 0;
  double deviation = 0;
};

class Beliefs {
 public:
  /// Takes in the rounds that are new.
  void learn(const Race& race, const std::deque<Entry>& entries);
  /// The speed of `of` over `over`.
  Belief gain(const Entry& of, const Entry& over);

 private:
  /// Each effect's weight in a sum.
  using Terms = std::map<std::size_t, double>;

  struct Effect {
    double prior_deviation = 0;
    std::optional<std::size_t> place;  ///< In `means_`, once a round has involved it.
  };

  const Terms& terms_of(const Entry& entry);
  std::size_t effect(const std::string& name, double prior_deviation);
  void learn_round(const std::vector<std::pair<const Entry*, double>>& speeds, double variance);
  void observe(const Terms& terms, double value, double variance);

  std::map<std::string, std::size_t> names_;
  std::vector<Effect> effects_;
  std::map<const Entry*, Terms> terms_;
  std::map<std::string, long> first_sizes_;  ///< By provider: doublings count from here.
  std::vector<double> means_;
  std::vector<std::vector<double>> covariance_;
  int next_round_ = 0;
};

}  // namespace ortune
