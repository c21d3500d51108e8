#pragma once

#include <optional>

#include "tune/precision/held_out.h"
#include "tune/tuning.h"

namespace ortune {

struct PrecisionSetup {
  Candidate exact;           ///< The exact plan, which lower precisions have to beat.
  Settings settings;         ///< For the lower precisions.
  bool check_limits = true;  ///< Those on time and memory.
  Split split;
  double budget = 0;  ///< The seconds from which rounds are sized.
};

/// Calibrates, checks and times candidates of lower precision. It keeps the exact plan and the last
/// candidate loaded, since that is usually timed next. Failures are thrown as in Runner.
class PrecisionTrials {
 public:
  PrecisionTrials(Tuning& tuning, const PrecisionSetup& setup) : tuning_(tuning), setup_(setup) {}

  [[nodiscard]] const PrecisionSetup& setup() const { return setup_; }

  /// Runs the model as given on all of the items, one at a time. Call it first. Returns the seconds
  /// that loading and the held-out items took.
  double take_reference(const Budget& deadline);

  /// Fetches the files that the candidate names. With `calibrate`, also sets the parameters of its
  /// last rewrite, and returns estimates of its layers' errors.
  LayerErrors prepare(Candidate& candidate, bool calibrate, const Budget& deadline);
  /// Measures what each layer of the last rewrite does to the outputs. Empty if it cannot.
  LayerErrors measure_layers(const Candidate& candidate, const Budget& deadline);
  /// `set` is one of the two in setup().split.
  Assessment assess(const Candidate& candidate, const ItemSet& set, const Budget& deadline);
  /// Its speed over the exact plan's.
  std::optional<Comparison> time(const Candidate& candidate, const Budget& deadline);

 private:
  Started start(const Candidate& candidate, std::span<const Item> checked, const Budget& deadline);
  [[nodiscard]] Results by_item(const ItemSet& set, Results answers) const;

  Tuning& tuning_;
  const PrecisionSetup& setup_;
  std::map<const ItemSet*, Results> references_;
  Race race_;
  Entrant exact_;
  Candidate last_;
  std::unique_ptr<Instance> last_instance_;
};

}  // namespace ortune
