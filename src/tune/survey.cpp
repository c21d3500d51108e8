#include "tune/survey.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/clock.h"
#include "hardware/machine.h"
#include "measure/workload.h"
#include "pipeline/rows.h"
#include "tasks/tensors/session_access.h"
#include "tune/gate.h"

namespace ortune {
namespace {

constexpr std::size_t kMostCutCalls = 32;

/// Whether the calls have rows to cut, and may be cut.
bool has_independent_rows(const Session& session, const Job& job) {
  const auto rows = [&](const Tensors& call) { return batch_rows(job.model.info(), call); };
  return std::ranges::count(job.calls, 0, rows) == 0 &&
         rows(*std::ranges::max_element(job.calls, {}, rows)) > 1 &&
         SessionAccess::loaded(session).independent();
}

double seconds_for_a_row(const Session& session, const Job& job) {
  const Tensors row = slice_inputs(job.model.info(), job.calls[0], 0, 1);
  double fastest = INFINITY;
  for (int round = 0; round < 3; ++round) {
    const Stopwatch watch;
    std::ignore = session.run(row);
    fastest = std::min(fastest, watch.seconds());
  }
  return fastest;
}

std::unique_ptr<Workload> probe_tensors(const Context& context, Job& job,
                                        const SessionOptions& options, double seconds,
                                        std::size_t latency_rows) {
  const Session session(context, job.model, options);
  if (has_independent_rows(session, job)) {
    job.independent_rows = true;
    // At least a row for each core, or streams would have nothing to share.
    const double rows =
        std::max<double>(seconds / 2 / seconds_for_a_row(session, job), probe_machine().cores);
    job.calls =
        cut_calls(job, job.goal == Goal::latency ? latency_rows : static_cast<std::size_t>(rows));
  } else if (job.task == kClassifyTask) {
    job.calls = cut_calls(job, 1);
  }
  if (job.independent_rows) job.calls.resize(std::min(job.calls.size(), kMostCutCalls));
  job.checked.resize(std::min<std::size_t>(job.calls.size(), 8));
  std::iota(job.checked.begin(), job.checked.end(), 0);
  return tensor_workload(session, job.model, job.calls, false);
}

}  // namespace

Survey run_survey(const Context& context, Job job, const SessionOptions& options, double seconds,
                  std::size_t latency_rows) {
  const auto workload = job.is_tensors()
                            ? probe_tensors(context, job, options, seconds, latency_rows)
                            : load_task_workload(context, job, options, 0);
  Survey survey{.calls = job.calls, .independent_rows = job.independent_rows};
  const Tensors first = workload->answer({job.checked[0]})[0];

  const std::size_t least = job.is_text() ? kPaddedTexts : 1;
  const Stopwatch total;
  for (const std::size_t unit : job.checked) {
    if (survey.checked.size() >= least && total.seconds() > seconds) break;
    const Stopwatch watch;
    survey.reference.push_back(workload->answer({unit})[0]);
    survey.seconds.push_back(watch.seconds());
    survey.checked.push_back(unit);
  }
  if (job.is_text()) {
    job.checked.resize(std::min(kPaddedTexts, job.checked.size()));
    survey.padded = workload->answer(job.checked);
  }
  survey.random = !agree(first, survey.reference[0]);
  survey.optimization = workload->configuration().settings.optimization;
  return survey;
}

}  // namespace ortune
