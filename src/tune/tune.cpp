#include "ortune/tune.h"

#include <algorithm>

#include "engine/known_issues.h"
#include "hardware/machine.h"
#include "models/bundle_format.h"
#include "plan/overrides.h"
#include "tune/report.h"
#include "tune/tuner.h"

namespace ortune {

TuneReport tune(const Context& ambient, const Model& model, const TuneOptions& given) {
  const Context context = context_for(ambient, model);
  TuneOptions options = given;
  const Providers providers = parse_providers(options.providers);
  overridden({}, options.overrides);  // Throws for values out of range.
  const Stopwatch preparing;
  Prepared prepared = prepare(context, model, options);
  // Decoding pictures or audio counts against the budget, but must not use all of it up.
  if (options.images || options.clips) {
    options.budget -=
        std::min(std::chrono::duration<double>(preparing.seconds()), options.budget / 2);
  }
  const Runtime reference = Runtime::open(context, options.runtime);
  const Lineup lineup = line_up(context, prepared.job.model, reference, options);
  const Stopwatch watch;
  prepared.job.target = {reference.path().string(), texts_of({{}})};

  const Plan identity{.model_digest = prepared.job.model.digest(),
                      .task = prepared.task.name,
                      .task_options = prepared.task.options,
                      .goal = options.goal,
                      .gate = options.gate,
                      .runtime = reference.id(),
                      .providers = prepared.job.target.providers,
                      .machine = probe_machine()};
  warn_of_known_issues(context, prepared.job.model, providers, reference.version(),
                       identity.machine);
  // A store that cannot take the plan, or a plan file that does not fit, should be known before
  // the budget is spent.
  if (options.save) reserve_plan_file(context, identity);
  const auto earlier = find_earlier(context, prepared.job.model, prepared.task,
                                    {.machine = identity.machine}, options, Accuracy::fast);

  Tuner tuner(context, prepared, options, identity, watch);
  TuneReport report;
  try {
    report = tuner.run(lineup);
  } catch (const Error& error) {
    rethrow_for_user(error, options, tuner.elapsed());
  }
  report.trials[0].runtime = identity.runtime;
  report.trials[0].providers = identity.providers;
  if (options.save) {
    if (earlier) note_replaced(*earlier, report);
    for (const Plan& plan : report.stricter) plan.save(reserve_plan_file(context, plan));
    report.saved_to = reserve_plan_file(context, report.plan);
    report.plan.save(report.saved_to);
  }
  report.seconds = watch.seconds();
  return report;
}

}  // namespace ortune
