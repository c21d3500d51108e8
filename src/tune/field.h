#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "ortune/error.h"
#include "ortune/tune.h"
#include "tune/race.h"
#include "tune/trial_runner.h"

namespace ortune {

/// What is known about the work before any candidate has been timed.
struct Scale {
  std::size_t units = 1;  ///< Texts or calls in the workload.
  std::size_t block = 1;  ///< Slices are whole multiples of this many units.
  // Rough times: for a typical unit, for one in the baseline's padded batches, for the slowest
  // unit, and for starting a trial.
  double unit_seconds = 0;
  double baseline_seconds = 0;
  double slowest_seconds = 0;
  double start_seconds = 0;
  /// In a shorter slice, one slow unit would leave the other streams idle, as no real run does.
  double least_slice_seconds = 0;
};

/// For a trial that ended in this error.
Verdict verdict_for(const Error& error);

struct Entry {
  Trial trial;
  Times times;
  double unit_seconds = 0;  ///< Its latest pace.
  bool running = false;
  bool essential = false;  ///< Others are measured against it, so it is restarted if it fails.
};

/// The candidates that have been entered, and their rounds. It turns failures into verdicts, and
/// never lets anything run past the budget.
class Field {
 public:
  static constexpr std::size_t kBaseline = 0;

  Field(TrialRunner& runner, Scale scale, double budget);

  /// Starts a candidate and returns its id. It is `running` if it loaded and passed the gate. The
  /// first one is the baseline, which runs whatever the gate says.
  std::size_t enter(std::string name, const Settings& settings, bool essential = false);
  void retire(std::size_t id);

  /// Times each of `ids` that is running on the next `units` units, in a changing order.
  void play_round(std::span<const std::size_t> ids, std::size_t units);
  /// About `wanted` units: whole blocks, or whole passes over the workload.
  [[nodiscard]] std::size_t round_units(double wanted) const;
  /// The expected seconds for one unit on each of `ids` in turn.
  [[nodiscard]] double pace(std::span<const std::size_t> ids) const;

  [[nodiscard]] const Entry& operator[](std::size_t id) const { return entries_[id]; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] bool has(const Settings& settings) const;
  [[nodiscard]] int next_round() const { return round_; }
  [[nodiscard]] std::size_t items_in(int round) const { return items_.at(round); }
  [[nodiscard]] double elapsed() const { return runner_.elapsed(); }

  /// Set once nothing more can be measured: on cancellation, at the end of the budget, or when an
  /// essential candidate keeps failing.
  [[nodiscard]] const std::optional<Error>& stopped() const { return stopped_; }

 private:
  void start(std::size_t id);
  template <class Step>
  bool attempt(std::size_t id, double patience, Step step);
  bool restart(std::size_t id, const Error& error);

  TrialRunner& runner_;
  Scale scale_;
  double budget_;
  std::deque<Entry> entries_;
  std::map<int, std::size_t> items_;
  int round_ = 0;
  std::size_t next_unit_ = 0;
  int restarts_ = 0;
  std::optional<Error> stopped_;
};

}  // namespace ortune
