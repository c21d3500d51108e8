#pragma once

#include <cstddef>

#include "measure/workload.h"
#include "ortune/settings.h"
#include "tune/gate.h"

namespace ortune {

struct Timing {
  double seconds = 0;
  std::size_t items = 0;
};

/// All that the search knows of clocks and processes. Failures are thrown as Error: `crashed`,
/// `timeout`, `cancelled`, or whatever the model reported.
class TrialRunner {
 public:
  TrialRunner() = default;
  TrialRunner(const TrialRunner&) = delete;
  TrialRunner& operator=(const TrialRunner&) = delete;
  virtual ~TrialRunner() = default;

  /// Seconds of the budget that are gone.
  [[nodiscard]] virtual double elapsed() const = 0;
  /// Loads a candidate, checks it against the gate and warms it up. The baseline is fed as plain
  /// ONNX Runtime would be.
  virtual Judgement start(std::size_t id, const Settings& settings, bool baseline,
                          double timeout) = 0;
  virtual Timing time(std::size_t id, Slice slice, double timeout) = 0;
  virtual void stop(std::size_t id) = 0;
};

}  // namespace ortune
