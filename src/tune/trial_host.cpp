#include "tune/trial_host.h"

#include <algorithm>

#include "base/channel.h"
#include "base/clock.h"
#include "base/platform/system.h"
#include "measure/load.h"
#include "measure/statistics.h"
#include "pipeline/rows.h"
#include "plan/overrides.h"
#include "plan/settings_json.h"
#include "providers/choice.h"
#include "tune/survey.h"

namespace ortune {
namespace {

SessionOptions options_for(const Job& job, const Settings& settings) {
  return {.runtime = job.target.runtime,
          .providers = job.target.providers,
          // On the CPU, each level of optimisation would leave a copy of the model behind.
          .cache = job.cache && (!is_cpu_only(parse_providers(job.target.providers)) ||
                                 (job.target.settled && !job.target.rewrites.empty())),
          .ranges = job.ranges,
          .overrides = pin(settings),
          .use_saved_plan = false,
          .recipe = Recipe{job.target.rewrites}};
}

std::vector<Tensors> answers_by_row(const Job& job, const std::vector<Tensors>& answers) {
  std::vector<Tensors> rows;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const std::size_t count = batch_rows(job.model.info(), job.calls[job.checked[i]]);
    for (std::size_t row = 0; row < count; ++row) rows.push_back(slice_outputs(answers[i], row, 1));
  }
  return rows;
}

}  // namespace

Json TrialHost::survey(const Context& context, const Json& request) {
  const Job job = job_from(request.at("job"));
  return to_message(run_survey(quieter(context), job, options_for(job, request.at("settings")),
                               request.at("seconds"), request.at("latency_rows")));
}

Json TrialHost::start(const Context& context, const Json& request) {
  const Job job = job_from(request.at("job"));
  const Settings settings = request.at("settings");
  const SessionOptions options = options_for(job, settings);
  const Context timed = steps_.attach(quieter(context));
  std::vector<Tensors> alone;
  if (job.is_tensors()) {
    const Session session(timed, job.model, options, Callers::many);
    workload_ = tensor_workload(session, job.model, job.calls,
                                job.independent_rows && job.goal == Goal::throughput);
    // The first call of each stream sets up its memory.
    workload_->run({.count = static_cast<std::size_t>(settings.batch == 0 ? settings.streams : 1)});
    if (job.by_row) {
      alone.push_back(session.run(slice_inputs(job.model.info(), job.calls[job.checked[0]], 0, 1)));
    }
  } else {
    workload_ = load_task_workload(timed, job, options, request.at("call_size"));
    for (std::size_t i = 0; job.is_text() && i < std::min(kPaddedTexts, job.checked.size()); ++i) {
      alone.push_back(workload_->answer({job.checked[i]})[0]);
    }
  }
  const std::vector<Tensors> batched = workload_->answer(job.checked);
  Json answers{{"batched", to_message(job.by_row ? answers_by_row(job, batched) : batched)},
               {"alone", to_message(alone)}};
  wait_until_idle();
  return answers;
}

Json TrialHost::load(const Json& request) {
  const double seconds = request.at("seconds");
  platform::release_free_memory();
  platform::reset_peak_memory();
  steps_.start();
  const Stopwatch watch;
  // Slices grow, since the pace is not known, and only a long one has full batches.
  for (Slice slice{.count = 1}; watch.seconds() < seconds / 2; slice.count *= 2) {
    slice.first = (slice.first + slice.count) % request.at("units").get<std::size_t>();
    workload_->run(slice);
  }
  std::vector<double> calls = steps_.stop().inferences;
  std::ranges::sort(calls);
  wait_until_idle();
  return {{"p95", percentile(calls, 0.95)}, {"bytes", platform::peak_memory()}};
}

Json TrialHost::time(const Json& request) {
  const Slice slice{.first = request.at("first"), .count = request.at("count")};
  const Stopwatch watch;
  const std::size_t items = workload_->run(slice);
  const double seconds = watch.seconds();
  wait_until_idle();
  return {{"seconds", seconds}, {"items", items}};
}

}  // namespace ortune
