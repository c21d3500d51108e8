#include <algorithm>

#include "base/clock.h"
#include "models/bundle_format.h"
#include "tune/tuning.h"
#include "workflows/by_name.h"
#include "workflows/saved_plans.h"

namespace ortune {

TuneReport tune(const Context& ambient, const Model& model, const Work& work,
                const TuneOptions& options) {
  const Context context = context_for(ambient, model);
  const Stopwatch reading;
  const TuningInputs inputs = prepare_inputs(context, model, work, options);
  // Decoding pictures or audio counts against the budget, but must not use all of it up.
  double seconds = options.budget ? options.budget->count() : kNominalBudget;
  if (options.budget && (work.inputs.images || work.inputs.clips)) {
    seconds -= std::min(reading.seconds(), seconds / 2);
  }

  const Environment environment = find_environment(context, inputs.timed.task->model(), options);
  const auto runner = child_runner(context);
  TuneReport report = run_tuning(
      {*runner, context, options, environment, inputs, {*runner, seconds, context, "tuning"}});
  if (options.save) record_model_name(context, *inputs.timed.task);
  return report;
}

TuneReport tune(const Context& context, const Model& model, const TuneOptions& options) {
  return tune(context, model, work_of(options), options);
}

}  // namespace ortune
