#pragma once

#include <optional>

#include "tune/child_trials.h"
#include "tune/duel.h"
#include "tune/precision/held_out.h"
#include "tune/precision/lab.h"

namespace ortune {

/// How something is run.
struct Runs {
  Target target;
  Settings settings;
};

/// Does a Lab's work in child processes.
class ChildLab final : public Lab {
 public:
  /// Candidates run on the runtime of `exact`, with `settings`.
  ChildLab(ChildTrials& trials, Split split, Runs exact, Settings settings, Measure measure,
           double budget);
  ChildLab(const ChildLab&) = delete;
  ChildLab& operator=(const ChildLab&) = delete;
  ~ChildLab() override { trials_.stop_all(); }

  /// Runs the model as given on all of the inputs, one at a time. It comes before the rest. Returns
  /// the seconds that the held-out ones took.
  double take_reference(Settings settings, double deadline);
  [[nodiscard]] const Split& split() const { return split_; }

  [[nodiscard]] double elapsed() const override { return trials_.elapsed(); }
  LayerErrors prepare(Lossy& candidate, bool calibrate, double deadline) override;
  LayerErrors measure_layers(const Lossy& candidate, double deadline) override;
  Assessment assess(const Lossy& candidate, double deadline) override;
  Assessment assess_held_out(const Lossy& candidate, double deadline) override;
  std::optional<Comparison> time(const Lossy& candidate, double deadline) override;

 private:
  [[nodiscard]] Job job_for(Job job, const Lossy& candidate) const;
  Answers load(std::size_t id, const Job& job, const Settings& settings, double deadline);
  Assessment assess_on(const Job& job, const std::vector<Tensors>& reference, double deadline);

  ChildTrials& trials_;
  Split split_;
  Runs exact_;
  Settings settings_;
  Measure measure_;
  Duels duels_;
  std::vector<Tensors> choosing_reference_;
  std::vector<Tensors> held_out_reference_;
  std::optional<Lossy> loaded_;
  bool exact_is_loaded_ = false;
};

/// ", first in NODE" if `failure` is about NaN or Inf and the job shows where; else nothing.
std::string where_non_finite(const ChildTrials& trials, const Job& job, const std::string& failure,
                             double deadline);

}  // namespace ortune
