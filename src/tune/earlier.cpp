// Plans from before. Each leads its level until something beats it, so tuning again never replaces
// a plan with a slower one.

#include <fmt/format.h>

#include <algorithm>

#include "engine/plan_store.h"
#include "plan/overrides.h"
#include "tune/stages.h"

namespace ortune {
namespace {

/// Whether a plan that has passed `passed` would also have passed `asked`.
bool is_as_strict(const Gate& passed, const Gate& asked) {
  const auto at_least = [&](std::optional<double> Gate::* limit) {
    return !(asked.*limit) || passed.*limit >= asked.*limit;
  };
  const auto at_most = [&](std::optional<double> Gate::* limit) {
    return !(asked.*limit) || (passed.*limit && passed.*limit <= asked.*limit);
  };
  return passed.max_relative_error <= asked.max_relative_error &&
         passed.min_invariance >= asked.min_invariance &&
         passed.output_errors == asked.output_errors &&
         passed.output_cosines == asked.output_cosines && at_least(&Gate::min_cosine) &&
         at_least(&Gate::min_mean_cosine) && at_least(&Gate::min_spearman) &&
         at_least(&Gate::min_top1) && at_least(&Gate::min_same_boxes) &&
         at_most(&Gate::max_word_error) && at_most(&Gate::max_accuracy_loss);
}

bool meets_gate(const Tuning& tuning, const Plan& plan) {
  const TuneOptions& options = tuning.options;
  if (plan.quality.empty()) {
    return plan.gate.max_relative_error <= options.gate.max_relative_error &&
           plan.gate.min_invariance >= options.gate.min_invariance;
  }
  // Without real inputs no lower precision is tried, but one that has been proved still stands.
  const Accuracy asked = options.accuracy.value_or(Accuracy::close);
  if (asked == Accuracy::exact || tuning.survey.random) return false;
  return std::ranges::any_of(
      standards_for(tuning.task().limits(), asked, options.gate, options.measure != nullptr),
      [&](const Standard& standard) {
        return plan.accuracy <= standard.level && is_as_strict(plan.gate, standard.gate);
      });
}

/// The plan that would be used at this level, if the options allow it to stay.
std::optional<Plan> plan_to_defend(const Tuning& tuning, Accuracy loosest) {
  const TuneOptions& options = tuning.options;
  const Setup setup{.runtime = options.runtime.empty() ? "" : tuning.environment.reference.runtime,
                    .providers = is_auto(options.providers)
                                     ? std::vector<std::string>()
                                     : texts_of(parse_providers(options.providers)),
                    .machine = tuning.environment.machine};
  const SessionOptions session{.ranges = options.ranges,
                               .plan_file = options.plan_file,
                               .use_saved_plan = options.use_saved_plan,
                               .goal = options.goal,
                               .accuracy = loosest};
  auto plan = find_plan(tuning.context.without_log(), tuning.task().model(),
                        tuning.task().use().key, setup, session)
                  .plan;
  if (!plan || plan->goal != options.goal || !meets_gate(tuning, *plan)) return std::nullopt;
  const Overrides fixed = space_for(tuning, tuning.survey.baseline).fixed;
  return overridden(plan->settings, fixed) == plan->settings ? plan : std::nullopt;
}

GainSource main_change_of(const Plan& plan, const Candidate& candidate) {
  if (!candidate.is_on_cpu()) return GainSource::provider;
  if (!plan.quality.empty()) return GainSource::precision;
  return plan.recipe.rewrites.empty() ? GainSource::threads : GainSource::fusion;
}

Entry& entry_for(Field& field, const Choices& choices, const Plan& plan) {
  const Candidate& reference = field.tuning.environment.reference;
  const Candidate candidate{
      .runtime = plan.runtime,
      .library = plan.runtime == reference.runtime ? reference.library : plan.runtime,
      .providers = plan.providers,
      .rewrites = plan.recipe.rewrites,
      .settings = plan.settings,
      .module_providers = plan.module_providers};
  if (Entry* known = field.find(candidate)) return *known;
  const bool lossy = !plan.quality.empty();
  Entry& entry =
      field.add(lossy ? fmt::format("earlier {} plan", to_string(plan.accuracy)) : "earlier plan",
                candidate, choices.defaults, main_change_of(plan, candidate));
  if (lossy) {
    entry.assessed = &entry;
    entry.proof = {plan.accuracy, plan.gate, plan.quality, plan.evidence, plan.relative_error};
    entry.trial.quality = plan.quality;
    entry.trial.evidence = plan.evidence;
  }
  entry.trial.relative_error = plan.relative_error;
  return entry;
}

}  // namespace

void enter_earlier(Field& field, Choices& choices) {
  Tuning& tuning = field.tuning;
  for (const Accuracy level : {Accuracy::exact, Accuracy::close, Accuracy::fast}) {
    const std::optional<Plan> plan = plan_to_defend(tuning, level);
    if (!plan) continue;
    Entry& entry = entry_for(field, choices, *plan);
    if (!entry.may_be_plan() || !choices.earlier.try_emplace(&entry, *plan).second) continue;
    if (!plan->recipe.samples.empty()) tuning.recipes.push_back(plan->recipe);
    entry.rank = 0;
    entry.earlier = true;
    (entry.proof ? choices.lossy[plan->accuracy] : choices.exact).leader = &entry;
  }
  if (!tuning.options.max_p95 && !tuning.options.max_memory) return;
  // Only running a plan shows whether it keeps to a limit.
  for (const Standing* standing : choices.standings()) {
    field.start(*standing->leader, nullptr, true);
  }
  drop_failed(field, choices);
}

void race_earlier(Field& field, Choices& choices, const Deadlines& time) {
  Standing& exact = choices.exact;
  if (exact.leader != nullptr && !field.tuning.has_named_provider()) {
    contest(field, exact, {choices.defaults}, {time.planned.slice(0), time.last});
  }
  drop_failed(field, choices);
  for (const auto& [level, standing] : choices.lossy) {
    Standing aside{exact.leader != nullptr ? exact.leader : choices.careful};
    contest(field, aside, {standing.leader}, {time.planned.slice(0), time.last});
  }
}

}  // namespace ortune
