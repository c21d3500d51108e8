#include "engine/plan_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/files.h"
#include "base/hash.h"
#include "base/strings.h"
#include "engine/cache_key.h"
#include "engine/provider_source.h"
#include "models/bundle_format.h"
#include "ortune/error.h"
#include "store/store.h"

namespace ortune {
namespace {

/// A plan may add the options that tuning found, but not change those that were asked for.
bool extends(const Providers& tuned, const Providers& asked) {
  return std::ranges::equal(
      tuned, asked, [](const ProviderChoice& theirs, const ProviderChoice& ours) {
        return theirs.spec == ours.spec && std::ranges::includes(theirs.options, ours.options);
      });
}

/// A module may go to the CPU, but not to a provider that those who name theirs have left out.
bool stays_within(const Providers& module, const Providers& asked) {
  return std::ranges::all_of(module, [&](const ProviderChoice& theirs) {
    return theirs.spec == &kCpu || std::ranges::any_of(asked, [&](const ProviderChoice& ours) {
             return extends({theirs}, {ours});
           });
  });
}

/// For an older plan without confidence bounds: whether its mean and minimum cosines prove its
/// limit on the mean. It uses Chernoff's bound, with the fewest texts that such a plan was checked
/// on, and a correction for having tested ten candidates on them.
bool shows_mean_cosine(const Plan& plan) {
  constexpr double kFewestTexts = 64;
  constexpr double kRisk = 0.05 / 10;
  const auto mean = plan.quality.find("mean_cosine");
  const auto worst = plan.quality.find("cosine");
  if (mean == plan.quality.end() || worst == plan.quality.end()) return false;
  // Express each loss as a fraction of the largest loss that the gate allows.
  const double most = std::max(1 - plan.gate.min_cosine.value_or(0), 2 * (1 - worst->second));
  const double seen = std::max(1e-9, (1 - mean->second) / most);
  const double limit = (1 - plan.gate.min_mean_cosine.value_or(1)) / most;
  if (limit >= 1 || seen >= limit) return limit >= 1;
  const double divergence =
      (seen * std::log(seen / limit)) + ((1 - seen) * std::log((1 - seen) / (1 - limit)));
  return std::exp(-kFewestTexts * divergence) <= kRisk;
}

struct StoredPlan {
  fs::path file;
  Plan plan;
};

/// Newest first.
std::vector<StoredPlan> stored_plans(const Context& context, const Model& model) {
  std::vector<fs::path> files;
  // Check for the folder first, to avoid hashing the model when there are no plans.
  if (!context.options().home.empty() && is_folder(plans_folder(context))) {
    files = list_folder(plans_folder(context) / model.digest());
  }
  if (const fs::path& bundle = context.options().bundle; !bundle.empty()) {
    std::ranges::copy(list_folder(bundle / kBundledPlans), std::back_inserter(files));
  }
  std::vector<StoredPlan> plans;
  for (const fs::path& file : files) {
    if (file.extension() != ".json") continue;
    try {
      Plan plan = Plan::load(file);
      if (plan.model_digest == model.digest()) plans.push_back({file, std::move(plan)});
    } catch (const Error& error) {
      context.log(LogLevel::warning, error.what());
    }
  }
  std::ranges::sort(plans, std::greater{},
                    [](const StoredPlan& each) { return each.plan.tuned_at_ms; });
  return plans;
}

FoundPlan load_named(const Context& context, const Model& model, const TaskKey& task,
                     const Setup& setup, const SessionOptions& options) {
  const fs::path& file = options.plan_file;
  Plan plan = Plan::load(file);
  std::string other = option_difference(plan, task);
  if (plan.task != task.name) other = fmt::format("the task `{}`", plan.task);
  if (plan.model_digest != model.digest()) other = "another model";
  if (!other.empty()) reject_plan(file, other);
  if (lacks_bound(plan)) {
    context.log(LogLevel::warning,
                fmt::format("the plan `{}` has no confidence bound on its accuracy, so it counts "
                            "as `fast`, with no limit shown to hold; run `ortune tune` again",
                            file.string()));
    plan.accuracy = Accuracy::fast;
    plan.gate = {};
    plan.quality.clear();
  }
  const std::string difference = setup_difference(context, plan, setup, options.ranges);
  if (difference.empty()) return {std::move(plan)};
  return {.difference = difference, .foreign = std::move(plan)};
}

}  // namespace

fs::path plans_folder(const Context& context) { return store_root(context) / "plans"; }

std::string device_identity(const Context& context, const Plan& plan) {
  Providers providers = parse_providers(plan.providers);
  for (const auto& [role, own] : plan.module_providers) {
    // The identity is the machine's, so any one module that is off the CPU gives it.
    if (is_cpu_only(providers)) providers = parse_providers(own);
  }
  return device_identity(context, providers);
}

std::string setup_difference(const Context& context, const Plan& plan, const Setup& setup,
                             const ShapeRanges& ranges) {
  if (setup.runtime.empty() ? !is_available(context, plan.runtime)
                            : plan.runtime != setup.runtime) {
    return fmt::format("the runtime {}", plan.runtime);
  }
  const Providers providers = parse_providers(plan.providers);
  if (!setup.providers.empty() && !extends(providers, parse_providers(setup.providers))) {
    return quoted_list(plan.providers);
  }
  for (const auto& [role, own] : plan.module_providers) {
    if (!setup.providers.empty() &&
        !stays_within(parse_providers(own), parse_providers(setup.providers))) {
      return fmt::format("the {} on {}", role, quoted_list(own));
    }
  }
  if (!is_cpu_only(providers) && plan.ranges != ranges) return "other `--dim` or shape flags";
  if (plan.machine.cores != setup.machine.cores) return counted(plan.machine.cores, "core");
  if (plan.machine != setup.machine) return fmt::format("another CPU ({})", plan.machine.cpu);
  if (plan.device != device_identity(context, plan)) {
    return fmt::format("another device or driver ({})", plan.device);
  }
  return {};
}

std::string option_difference(const Plan& plan, const TaskKey& task) {
  for (const auto& [key, value] : task.options) {
    const auto theirs = plan.task_options.find(key);
    if (theirs == plan.task_options.end() || theirs->second != value) {
      return fmt::format("another `{}`", key);
    }
  }
  return plan.task_options == task.options ? "" : "other options";
}

bool lacks_bound(const Plan& plan) {
  const Gate& gate = plan.gate;
  return !plan.quality.empty() && plan.evidence.inputs == 0 &&
         (gate.min_spearman || gate.min_top1 || gate.max_word_error || gate.max_accuracy_loss ||
          (gate.min_mean_cosine && !shows_mean_cosine(plan)));
}

bool is_allowed(const Plan& plan, const Setup& setup, const SessionOptions& options) {
  return plan.accuracy <= options.accuracy && plan.goal == options.goal.value_or(plan.goal) &&
         !(plan.only_by_name && setup.providers.empty());
}

void reject_plan(const fs::path& file, std::string_view other) {
  throw Error(ErrorCode::invalid_plan, fmt::format("cannot use the plan `{}`", file.string()),
              fmt::format("it was made for {}", other),
              "tune this model with these options, or leave out `--plan`");
}

std::vector<Plan> saved_plans(const Context& context, const Model& model) {
  std::vector<Plan> plans;
  for (StoredPlan& each : stored_plans(context, model)) {
    if (!lacks_bound(each.plan)) plans.push_back(std::move(each.plan));
  }
  return plans;
}

FoundPlan find_plan(const Context& context, const Model& model, const TaskKey& task,
                    const Setup& setup, const SessionOptions& options) {
  if (!options.plan_file.empty()) {
    return load_named(context, model, task, setup, options);
  }
  FoundPlan nearest;
  if (!options.use_saved_plan) return nearest;
  for (auto& [file, plan] : stored_plans(context, model)) {
    if (plan.task != task.name || !is_allowed(plan, setup, options)) continue;
    if (const std::string other = option_difference(plan, task); !other.empty()) {
      if (nearest.difference.empty()) nearest.difference = other;
      continue;
    }
    if (lacks_bound(plan)) {
      context.log(LogLevel::warning,
                  fmt::format("not using the plan `{}`, which has no confidence bound on its "
                              "accuracy; run `ortune tune` again, or name it with `--plan`",
                              file.string()));
      continue;
    }
    const std::string difference = setup_difference(context, plan, setup, options.ranges);
    if (difference.empty()) return {std::move(plan)};
    if (!nearest.foreign) nearest = {.difference = difference, .foreign = std::move(plan)};
  }
  return nearest;
}

fs::path reserve_plan_file(const Context& context, const Plan& plan) {
  // Machines that share a store each keep their own plan.
  Hasher identity;
  for (const auto& [key, value] : plan.task_options) identity.add(key).add(value);
  identity.add(plan.runtime).add(plan.machine.platform).add(plan.machine.cpu);
  identity.add(std::to_string(plan.machine.cores));
  if (!plan.device.empty()) identity.add(plan.device);
  if (!plan.ranges.empty()) identity.add(dump_json(plan.ranges));
  for (const std::string& feature : plan.machine.features) identity.add(feature);
  for (const std::string& provider : plan.providers) identity.add(provider);
  for (const auto& [role, own] : plan.module_providers) {
    // A plan that only moves a module to the CPU serves the same commands, so it takes that place.
    if (is_cpu_only(parse_providers(own))) continue;
    identity.add(role);
    for (const std::string& provider : own) identity.add(provider);
  }

  const fs::path folder = plans_folder(context) / plan.model_digest;
  fs::path file = folder / fmt::format("{}-{}-{}-{:.12}.json", plan.task, to_string(plan.goal),
                                       to_string(plan.accuracy), identity.hex());
  make_folder(folder);
  Plan::check_replaceable(file);
  return file;
}

}  // namespace ortune
