#pragma once

// Which forms of the providers' recipes the race of lower precisions tries.

#include <vector>

#include "tune/precision/attempt.h"
#include "tune/precision/precision_race.h"

namespace ortune {

/// An attempt's candidate with other options or steps, and the same calibration.
struct Variation {
  Candidate candidate;
  bool simpler = false;        ///< It wins a tie.
  bool is_owed = false;        ///< It is tried even after the planned time.
  bool tries_buckets = false;  ///< Fixed shapes may pay with it, though they did not without.
};

/// What that race does with an attempt.
class Attempts {
 public:
  Attempts() = default;
  Attempts(const Attempts&) = delete;
  Attempts& operator=(const Attempts&) = delete;
  virtual ~Attempts() = default;

  virtual Attempt& take(const Prospect& prospect) = 0;
  /// Returns the better of the two.
  virtual Attempt& vary(Attempt& from, const Variation& change) = 0;
  /// Whether it seems faster than the exact plan, and likely to pass the gate.
  [[nodiscard]] virtual bool is_nominee(const Attempt& attempt) const = 0;
  [[nodiscard]] virtual bool leads_its_provider(const Attempt& attempt) const = 0;
  /// Its speed over the leader's; 0 if it is out of the race.
  [[nodiscard]] virtual double share_of_leader(const Attempt& attempt) const = 0;
};

class RecipeRace {
 public:
  RecipeRace(Attempts& attempts, const Environment& environment)
      : attempts_(attempts), environment_(environment) {}

  /// Races the recipe with and without its optional steps. If the provider can run neither, the
  /// lower precision is tried by itself.
  void take(const Prospect& prospect);
  /// Chooses each provider's options again, since those that win in FP32 need not win here.
  void vary_options();

 private:
  Attempt& toggle(Attempt& from, const OptionChange& change);
  [[nodiscard]] Candidate untuned(Candidate candidate) const;

  Attempts& attempts_;
  const Environment& environment_;
  std::vector<Attempt*> best_;  ///< Of each provider and placement.
};

}  // namespace ortune
