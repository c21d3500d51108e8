#include "tune/precision/child_lab.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"
#include "models/variants.h"
#include "ortune/error.h"
#include "plan/recipe.h"
#include "tune/precision/lab_host.h"

namespace ortune {
namespace {

enum Id : std::size_t { kExact, kCandidate };

/// Enough to warm a trial up.
Job briefly(Job job) {
  job.checked.resize(1);
  return job;
}

}  // namespace

std::string where_non_finite(const ChildTrials& trials, const Job& job, const std::string& failure,
                             double deadline) {
  if (!contains(failure, "NaN or Inf")) return {};
  try {
    const std::string node = trials.ask(kTraceNonFinite, job, {}, deadline);
    return node.empty() ? "" : ", first made by the node " + node;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    return {};
  }
}

ChildLab::ChildLab(ChildTrials& trials, Split split, Runs exact, Settings settings, Measure measure,
                   double budget)
    : trials_(trials),
      split_(std::move(split)),
      exact_(std::move(exact)),
      settings_(std::move(settings)),
      measure_(std::move(measure)),
      duels_(trials, split_.choosing.units(),
             split_.choosing.independent_rows ? 1 : 2 * static_cast<std::size_t>(settings_.streams),
             budget) {}

Job ChildLab::job_for(Job job, const Lossy& candidate) const {
  job.target = {exact_.target.runtime, candidate.providers, candidate.rewrites};
  return job;
}

Answers ChildLab::load(std::size_t id, const Job& job, const Settings& settings, double deadline) {
  trials_.stop(id);
  return trials_.load(id, job, settings, job.goal == Goal::latency ? 1 : 0, deadline - elapsed());
}

double ChildLab::take_reference(Settings settings, double deadline) {
  const Job& job = split_.choosing;
  settings.streams = settings.threads;
  settings.batch = job.is_tensors() && !job.independent_rows ? 0 : 1;
  choosing_reference_ = load(kCandidate, job, settings, deadline).batched;
  const double before = elapsed();
  held_out_reference_ = load(kCandidate, split_.held_out, settings, deadline).batched;
  trials_.stop(kCandidate);
  return elapsed() - before;
}

LayerErrors ChildLab::prepare(Lossy& candidate, bool calibrate, double deadline) {
  for (Rewrite& rewrite : candidate.rewrites) {
    Json parameters = rewrite.name == kVariant ? parse_json(rewrite.parameters) : Json();
    if (parameters.is_null() || parameters.contains("digest")) continue;
    const Stopwatch download;
    parameters["digest"] =
        open_variant(trials_.context(), split_.choosing.model, parameters.at("module")).digest();
    trials_.excuse(download.seconds());
    rewrite.parameters = parameters.dump();
  }
  if (!calibrate) return {};
  const Json reply = trials_.ask(kCalibrate, job_for(split_.calibration, candidate), {}, deadline);
  candidate.rewrites.back().parameters = reply.at("parameters");
  return reply.at("errors");
}

LayerErrors ChildLab::measure_layers(const Lossy& candidate, double deadline) {
  if (candidate.rewrites.back().name != "int8") return {};
  try {
    return trials_.ask(kMeasureLayers, job_for(split_.calibration, candidate),
                       {{"seconds", 0.8 * (deadline - elapsed())}}, deadline);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    return {};
  }
}

Assessment ChildLab::assess(const Lossy& candidate, double deadline) {
  Assessment assessment =
      assess_on(job_for(split_.choosing, candidate), choosing_reference_, deadline);
  if (assessment.broken.empty()) loaded_ = candidate;
  return assessment;
}

Assessment ChildLab::assess_held_out(const Lossy& candidate, double deadline) {
  return assess_on(job_for(split_.held_out, candidate), held_out_reference_, deadline);
}

Assessment ChildLab::assess_on(const Job& job, const std::vector<Tensors>& reference,
                               double deadline) {
  loaded_.reset();
  Assessment assessment;
  try {
    assessment =
        ortune::assess(job.task, reference, load(kCandidate, job, settings_, deadline), measure_);
  } catch (const Error& error) {
    // Tasks refuse to hand such numbers on.
    if (!contains(error.cause(), "NaN or Inf")) throw;
    assessment.broken = error.cause();
  }
  assessment.broken += where_non_finite(trials_, job, assessment.broken, deadline);
  return assessment;
}

std::optional<Comparison> ChildLab::time(const Lossy& candidate, double deadline) {
  if (std::exchange(loaded_, std::nullopt) != candidate) {
    load(kCandidate, briefly(job_for(split_.choosing, candidate)), settings_, deadline);
  }
  if (const std::string miss =
          trials_.over_limits(kCandidate, split_.choosing.units(), deadline - elapsed());
      !miss.empty()) {
    throw Error(ErrorCode::over_limit, "it is over a limit", miss);
  }
  if (!std::exchange(exact_is_loaded_, false)) {
    Job job = briefly(split_.choosing);
    job.target = exact_.target;
    load(kExact, job, exact_.settings, deadline);
  }
  const auto result = duels_.run(kExact, kCandidate, (elapsed() + deadline) / 2, deadline);
  exact_is_loaded_ = true;
  return result;
}

}  // namespace ortune
