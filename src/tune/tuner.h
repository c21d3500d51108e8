#pragma once

#include <optional>
#include <string>

#include "tune/child_trials.h"
#include "tune/precision/precision_race.h"
#include "tune/prepare.h"
#include "tune/provider_race.h"
#include "tune/search.h"

namespace ortune {

/// One run of tune(): the survey, the race of providers and the search for the winner's settings;
/// then, if accuracy may be traded, the race of precisions and a search for that winner's.
class Tuner {
 public:
  /// `plan` says what the plan is for, and holds the reference's runtime.
  Tuner(const Context& context, const Prepared& prepared, const TuneOptions& options, Plan plan,
        Stopwatch watch);

  TuneReport run(const Lineup& lineup);
  [[nodiscard]] double elapsed() const { return trials_.spent(); }

 private:
  [[nodiscard]] const Job& job() const { return trials_.job(); }
  [[nodiscard]] double left() const { return budget_ - elapsed(); }

  void survey();
  [[nodiscard]] bool may_lower_precision(const Contender& contender) const;
  [[nodiscard]] Space space_on(const Contender& contender) const;
  void run_race(std::vector<Contender> contenders, double budget);
  Recipe with_samples(const Contender& contender, const Settings& settings);
  SearchResult search_on(const Contender& contender, const Space& space,
                         const std::optional<Settings>& earlier, double budget);
  TuneReport exact_report(const SearchResult& result);
  void apply_limits();
  void keep_measured_batch(TuneReport& report) const;

  void settle_standards();
  void drop_unaffordable(double items_per_second, double seconds);
  TuneReport run_lossy(const std::optional<Settings>& earlier);
  PrecisionRace race_lossy(const TuneReport& exact, const Settings& settings);
  bool adopt(const Finalist& winner, const Settings& settings, bool last, TuneReport& report);

  [[nodiscard]] bool may_use_buckets() const;
  void race_buckets(TuneReport& report);

  [[nodiscard]] std::optional<Plan> unraced_plan() const;

  const Context& context_;
  const Prepared& prepared_;
  const TuneOptions& options_;
  Plan plan_;
  Settings plain_;
  double budget_;
  ChildTrials trials_;
  Scale scale_;
  ProviderRace race_;
  std::vector<std::string> notes_;
  std::vector<Standard> standards_;  ///< Those that the inputs and the budget can show.
  Job items_;                        ///< The real inputs, each once.
  std::string variance_;             ///< Why the model cannot be batched; empty if it can.
  bool random_ = false;
};

/// The plan that `options` would have used so far, if the settings that they fix allow it.
std::optional<Plan> find_earlier(const Context& context, const Model& model, const TaskKey& task,
                                 const Setup& setup, const TuneOptions& options,
                                 Accuracy loosest = Accuracy::exact);

}  // namespace ortune
