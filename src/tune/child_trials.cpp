#include "tune/child_trials.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/channel.h"
#include "hardware/machine.h"
#include "pipeline/rows.h"
#include "plan/settings_json.h"
#include "providers/choice.h"

namespace ortune {
namespace {

bool trim_calls(Job& job, std::size_t least_rows) {
  bool trimmed = false;
  for (Tensors& call : job.calls) {
    const std::size_t rows = batch_rows(job.model.info(), call);
    const std::size_t fitting = rows * kMostJobBytes / std::max(bytes_in(call), kMostJobBytes);
    const std::size_t kept = std::max({fitting, least_rows, std::size_t{2}});
    if (kept >= rows) continue;
    call = slice_inputs(job.model.info(), call, 0, kept);
    trimmed = true;
  }
  return trimmed;
}

}  // namespace

ChildTrials::ChildTrials(Context context, Job job, Gate gate, Stopwatch watch, double budget,
                         std::string label)
    : context_(std::move(context)),
      job_(std::move(job)),
      gate_(std::move(gate)),
      watch_(watch),
      budget_(budget),
      label_(std::move(label)) {}

Survey ChildTrials::ask_survey(const Job& job, const Settings& settings, std::size_t latency_rows,
                               double deadline) const {
  // Every candidate repeats the checked units, so they get a small share of the budget.
  const Json request{{"job", to_message(job)},
                     {"settings", settings},
                     {"seconds", budget_ / 200},
                     {"latency_rows", latency_rows}};
  for (bool last = false;; last = true) {
    try {
      return survey_from(WorkerClient(context_).call(kSurvey, request, deadline - elapsed()));
    } catch (const Error& error) {
      if (last || error.code() != ErrorCode::crashed) throw;
    }
  }
}

const Survey& ChildTrials::survey(const Settings& settings, std::size_t latency_rows,
                                  double deadline) {
  report_progress();
  // The first rows of a large call will do, but only if the rows turn out to be independent.
  const auto cores = static_cast<std::size_t>(probe_machine().cores);
  Job trimmed = job_;
  const bool was_trimmed = job_.is_tensors() && trim_calls(trimmed, std::max(latency_rows, cores));
  survey_ = ask_survey(trimmed, settings, latency_rows, deadline);
  if (was_trimmed && !survey_.independent_rows) {
    survey_ = ask_survey(job_, settings, latency_rows, deadline);
  }
  job_.calls = survey_.calls;
  job_.checked = survey_.checked;
  job_.independent_rows = survey_.independent_rows;
  return survey_;
}

Judgement ChildTrials::start(std::size_t id, const Settings& settings, bool baseline,
                             double timeout) {
  std::size_t call_size = baseline ? baseline_batch_ : 0;
  if (job_.goal == Goal::latency) call_size = 1;

  Job job = job_;
  // The baseline would pad every checked text to the longest, and it is no candidate anyway.
  if (baseline) {
    job.checked.resize(
        std::min(job.checked.size(), job.task == kTranscribeTask ? 1 : kPaddedTexts));
  }
  if (!baseline) job.target = target_;
  const Answers answers = load(id, job, settings, call_size, timeout);
  Judgement judgement = baseline || !own_reference_ ? judged(answers) : judged_by_first(answers);
  if (baseline || !target_.settled || !judgement.failure.empty()) return judgement;
  judgement.failure = over_limits(id, job.units(), timeout);
  judgement.over_limit = !judgement.failure.empty();
  return judgement;
}

std::string ChildTrials::over_limits(std::size_t id, std::size_t units, double timeout) {
  if (!max_p95_ && !max_memory_) return {};
  const Json reply = workers_.at(id).call(
      kLoadTrial, {{"units", units}, {"seconds", std::clamp(budget_ / 60, 0.1, 1.0)}}, timeout);
  if (const double p95 = reply.at("p95"); p95 > max_p95_.value_or(p95)) {
    return fmt::format("p95 is {:.3g} ms", p95 * 1000);
  }
  const std::uint64_t bytes = reply.at("bytes");
  return bytes > max_memory_.value_or(bytes) ? fmt::format("it takes {} MB", bytes / 1'000'000)
                                             : "";
}

Judgement ChildTrials::judged_by_first(const Answers& answers) {
  if (!own_reference_ || own_reference_->empty()) own_reference_ = answers.batched;
  Judgement judgement = judge_outputs(*own_reference_, answers.batched);
  if (!judgement.failure.empty()) return judgement;
  const double cosine = invariance({.batched = answers.batched, .alone = *own_reference_});
  if (cosine < gate_.min_invariance) {
    judgement.failure =
        fmt::format("its answers agree only to cosine {:.4f} with those that were checked", cosine);
  }
  return judgement;
}

void ChildTrials::begin_phase() {
  stop_all();
  phase_start_ = spent();
}

Json ChildTrials::ask(std::string_view operation, const Job& job, Json request,
                      double deadline) const {
  report_progress();
  request["job"] = to_message(job);
  return WorkerClient(context_).call(operation, std::move(request), deadline - elapsed());
}

Answers ChildTrials::load(std::size_t id, const Job& job, const Settings& settings,
                          std::size_t call_size, double timeout) {
  report_progress();
  WorkerClient& worker = workers_.try_emplace(id, context_).first->second;
  Json request{{"job", to_message(job)}, {"settings", settings}, {"call_size", call_size}};
  const bool compiles = compile_budget_ && !is_cpu_only(parse_providers(job.target.providers));
  const Json reply = compiles ? compile(worker, std::move(request))
                              : worker.call(kStartTrial, std::move(request), timeout);
  return {.batched = calls_from(reply.at("batched")), .alone = calls_from(reply.at("alone"))};
}

Json ChildTrials::compile(WorkerClient& worker, Json request) {
  const double budget = compile_budget_.value_or(0);
  const Stopwatch watch;
  const auto charge = [&] {
    compile_seconds_ = std::min(budget, compile_seconds_ + watch.seconds());
  };
  try {
    Json reply = worker.call(kStartTrial, std::move(request),
                             std::max(least_patience_, budget - compile_seconds_));
    longest_start_ = std::max(longest_start_, watch.seconds());
    charge();
    return reply;
  } catch (const Error& error) {
    charge();
    if (error.code() != ErrorCode::timeout) throw;
    throw Error(error.code(), "a provider was not ready in time",
                fmt::format("the compile budget of {:g} s ran out", budget),
                "raise `--compile-budget`");
  }
}

Judgement ChildTrials::judge_batching() const {
  std::vector<Tensors> alone = survey_.reference;
  alone.resize(survey_.padded.size());
  return judged({.batched = survey_.padded, .alone = alone});
}

Judgement ChildTrials::judged(const Answers& answers) const {
  if (survey_.random) return judge_finite(answers.batched);
  std::vector<Tensors> reference = survey_.reference;
  reference.resize(answers.batched.size());
  return judge(gate_, reference, answers);
}

Timing ChildTrials::time(std::size_t id, Slice slice, double timeout) {
  report_progress();
  const Json reply =
      workers_.at(id).call(kTimeTrial, {{"first", slice.first}, {"count", slice.count}}, timeout);
  return {.seconds = reply.at("seconds"), .items = reply.at("items")};
}

void ChildTrials::report_progress(bool finished) const {
  context_.report({.label = label_,
                   .unit = Progress::Unit::milliseconds,
                   .done = static_cast<std::uint64_t>(std::min(spent(), budget_) * 1000),
                   .total = static_cast<std::uint64_t>(budget_ * 1000),
                   .finished = finished});
}

}  // namespace ortune
