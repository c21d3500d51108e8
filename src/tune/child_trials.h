#pragma once

#include <map>
#include <optional>

#include "base/clock.h"
#include "base/worker_client.h"
#include "tune/job.h"
#include "tune/trial_runner.h"

namespace ortune {

/// Runs each trial in an ortune-worker of its own, which stays loaded between rounds.
class ChildTrials final : public TrialRunner {
 public:
  /// `watch` started when the budget did.
  ChildTrials(Context context, Job job, Gate gate, Stopwatch watch, double budget,
              std::string label);

  /// Comes before any trial, and updates job().
  const Survey& survey(const Settings& settings, std::size_t latency_rows, double deadline);
  /// What the trials that start from now on run on. The survey and the baseline keep the job's.
  void aim(Target target) { target_ = std::move(target); }
  /// From now on, starting a trial on another provider than the CPU is paid for out of this.
  void set_compile_budget(double seconds) { compile_budget_ = seconds; }
  /// From now on, what has loaded once gets the time to load again, out of the other budget if need
  /// be.
  void allow_reloading() { least_patience_ = 2 + (2 * longest_start_); }
  [[nodiscard]] double compile_seconds() const { return compile_seconds_; }
  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] const Context& context() const { return context_; }
  /// Whether the model as given may be batched. A candidate's own check cannot settle that: with
  /// many streams, so few texts may each get a batch to themselves.
  [[nodiscard]] Judgement judge_batching() const;
  /// How many texts the baseline is given at a time.
  void set_baseline_batch(std::size_t texts) { baseline_batch_ = texts; }

  /// For the candidates of a search.
  void set_limits(std::optional<double> p95_seconds, std::optional<std::uint64_t> bytes) {
    max_p95_ = p95_seconds;
    max_memory_ = bytes;
  }
  /// Runs a trial for a while, and says which limit it breaks; empty if none.
  std::string over_limits(std::size_t id, std::size_t units, double timeout);

  /// Stops every trial, and starts elapsed() from 0 again.
  void begin_phase();
  /// From now on, a candidate has to give the answers of the first one. For settings that are
  /// varied under rewrites which have passed a gate of their own.
  void compare_with_first() { own_reference_.emplace(); }
  /// Takes time that has passed, such as a download's, off the clock.
  void excuse(double seconds) { excused_ += seconds; }
  /// Of the whole budget.
  [[nodiscard]] double spent() const { return watch_.seconds() - compile_seconds_ - excused_; }

  /// Starts a trial of any job, and returns its answers unjudged.
  Answers load(std::size_t id, const Job& job, const Settings& settings, std::size_t call_size,
               double timeout);
  /// Has a new child do one operation on `job`.
  [[nodiscard]] Json ask(std::string_view operation, const Job& job, Json request,
                         double deadline) const;
  void stop_all() { workers_.clear(); }

  [[nodiscard]] double elapsed() const override { return spent() - phase_start_; }
  Judgement start(std::size_t id, const Settings& settings, bool baseline, double timeout) override;
  Timing time(std::size_t id, Slice slice, double timeout) override;
  void stop(std::size_t id) override { workers_.erase(id); }

  void report_progress(bool finished = false) const;

 private:
  [[nodiscard]] Survey ask_survey(const Job& job, const Settings& settings,
                                  std::size_t latency_rows, double deadline) const;
  Json compile(WorkerClient& worker, Json request);
  [[nodiscard]] Judgement judged(const Answers& answers) const;
  Judgement judged_by_first(const Answers& answers);

  Context context_;
  Job job_;
  Target target_ = job_.target;
  Gate gate_;
  Stopwatch watch_;
  double budget_;
  std::optional<double> max_p95_;
  std::optional<std::uint64_t> max_memory_;
  std::optional<double> compile_budget_;
  double compile_seconds_ = 0;
  double excused_ = 0;
  double phase_start_ = 0;
  std::optional<std::vector<Tensors>> own_reference_;
  double longest_start_ = 0;
  double least_patience_ = 0;
  std::string label_;
  Survey survey_;
  std::size_t baseline_batch_ = 1;
  std::map<std::size_t, WorkerClient> workers_;
};

}  // namespace ortune
