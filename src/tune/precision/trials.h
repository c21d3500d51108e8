#pragma once

#include <map>
#include <memory>

#include "tune/precision/held_out.h"
#include "tune/tuning.h"

namespace ortune {

/// Calibrates and assesses candidates of lower precision. It keeps the last one loaded, since that
/// is usually timed next. Failures are thrown as in Runner.
class PrecisionTrials {
 public:
  PrecisionTrials(Tuning& tuning, const Split& split) : tuning_(tuning), split_(split) {}

  [[nodiscard]] const Split& split() const { return split_; }

  /// Runs the model as given on one of the two sets in split(), an item at a time, unless that has
  /// been done.
  void take_reference(const ItemSet& set, const Budget& deadline);

  /// Fetches the files that the candidate names. With `calibrate`, also sets the parameters of the
  /// rewrites that calibrated_in() finds, and returns estimates of their layers' errors.
  LayerErrors prepare(Candidate& candidate, bool calibrate, const Budget& deadline);
  /// Measures what each layer of their `int8` does to the outputs. Empty if it cannot.
  LayerErrors measure_layers(const Candidate& candidate, const Budget& deadline);
  /// `set` is one of the two in split().
  Assessment assess(Candidate candidate, const ItemSet& set, const Budget& deadline);
  /// Hands over the candidate's instance, if it was the last to be assessed. Otherwise null.
  std::unique_ptr<Instance> release(Candidate candidate);

 private:
  Started start(const Candidate& candidate, std::span<const Item> checked, const Budget& deadline);
  [[nodiscard]] Results by_item(const ItemSet& set, Results answers) const;

  Tuning& tuning_;
  const Split& split_;
  std::map<const ItemSet*, Results> references_;
  Candidate last_;
  std::unique_ptr<Instance> last_instance_;
};

}  // namespace ortune
