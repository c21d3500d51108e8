#include "tune/saving.h"

#include <fmt/format.h>

#include "engine/plan_store.h"
#include "tune/notes.h"

namespace ortune {
namespace {

/// By their claims, since they have not met in a race.
bool claims_more(const Plan& plan, const Plan& other) {
  return plan.over_careful && other.over_careful
             ? plan.over_careful->low > other.over_careful->value
             : plan.speedup.low > other.speedup.value;
}

}  // namespace

std::optional<Plan> plan_in_use(const Tuning& tuning, const std::filesystem::path& file) {
  const SessionOptions session{
      .ranges = tuning.options.ranges, .plan_file = file, .accuracy = Accuracy::fast};
  return find_plan(tuning.context.without_log(), tuning.task().model(), tuning.task().use().key,
                   {.machine = tuning.environment.machine}, session)
      .plan;
}

void save_plans(const Tuning& tuning, TuneReport& report) {
  const std::optional<Plan> before = plan_in_use(tuning);
  // Naming a provider must not slow down the commands that name none.
  const bool outdone = tuning.has_named_provider() && before &&
                       parse_providers(before->providers)[0].spec !=
                           parse_providers(report.plan.providers)[0].spec &&
                       !claims_more(report.plan, *before);
  const auto save = [&](Plan& plan) {
    plan.only_by_name |= outdone;
    report.saved_to = reserve_plan_file(tuning.context, plan);
    plan.save(report.saved_to);
  };
  for (Plan& plan : report.stricter) save(plan);
  save(report.plan);

  const std::optional<Plan> after = plan_in_use(tuning);
  report.changed_results = describe_change(tuning, before, after);
  if (before && after && before->accuracy > after->accuracy && claims_more(*before, *after)) {
    report.notes.push_back(fmt::format(
        "The earlier `{}` plan was faster, but this run's limits rule it out. It is still in the "
        "store: see `ortune plan list`.",
        to_string(before->accuracy)));
  }
}

}  // namespace ortune
