#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ortune/recipe.h"
#include "tune/precision/levels.h"
#include "tune/race.h"

namespace ortune {

/// A way to run the model that may change its numbers.
struct Lossy {
  std::vector<std::string> providers;
  std::vector<Rewrite> rewrites;

  friend bool operator==(const Lossy&, const Lossy&) = default;
};

using LayerErrors = std::map<std::string, double>;

/// All that the race of precisions knows of models, clocks and processes. Failures are thrown as in
/// TrialRunner, and nothing goes on past `deadline`.
class Lab {
 public:
  Lab() = default;
  Lab(const Lab&) = delete;
  Lab& operator=(const Lab&) = delete;
  virtual ~Lab() = default;

  [[nodiscard]] virtual double elapsed() const = 0;
  /// Fetches the files that it names. With `calibrate`, also sets the parameters of its last
  /// rewrite, and returns estimates of its layers' errors.
  virtual LayerErrors prepare(Lossy& candidate, bool calibrate, double deadline) = 0;
  /// Measures what each layer of the last rewrite does to the outputs. Empty if it cannot.
  virtual LayerErrors measure_layers(const Lossy& candidate, double deadline) = 0;
  /// On the inputs that candidates are chosen by.
  virtual Assessment assess(const Lossy& candidate, double deadline) = 0;
  /// On the held-out inputs, which nothing else here sees.
  virtual Assessment assess_held_out(const Lossy& candidate, double deadline) = 0;
  /// Its speed over the exact plan's.
  virtual std::optional<Comparison> time(const Lossy& candidate, double deadline) = 0;
};

}  // namespace ortune
