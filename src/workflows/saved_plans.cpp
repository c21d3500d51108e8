#include "workflows/saved_plans.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/files.h"
#include "base/hash.h"
#include "base/strings.h"
#include "engine/plan_store.h"
#include "hardware/machine.h"
#include "models/bundle_format.h"
#include "ortune/runtime.h"
#include "plan/newer_plan.h"
#include "store/store.h"
#include "tasks/list.h"

namespace ortune {
namespace {

constexpr const char* kModelNameFile = "name.txt";

/// By task: the options that commands would run it with. A task that is absent may have any.
using KeysByTask = std::map<std::string, TaskKey>;

std::string recorded_model_name(const fs::path& folder) try {
  return std::string(trim(read_text_file(folder / kModelNameFile)));
} catch (const Error&) {
  return {};
}

std::string readable_model_name(const Model& model) {
  if (model.path().empty() || model.name().starts_with("hf:")) return model.name();
  fs::path path = fs::absolute(model.name()).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  // Most graphs are called `model.onnx`, so their folder says more.
  if (path.filename() == "model.onnx") path = path.parent_path();
  if (path.filename() == "onnx") path = path.parent_path();
  return path.filename().string();
}

std::vector<fs::path> plan_files_in(const fs::path& folder) {
  std::vector<fs::path> files = list_folder(folder);
  std::erase_if(files, [](const fs::path& file) { return file.extension() != ".json"; });
  return files;
}

std::vector<SavedPlan> read_plan_folder(const fs::path& folder, const std::string& digest) {
  std::vector<SavedPlan> plans;
  for (const fs::path& file : plan_files_in(folder)) {
    SavedPlan& saved = plans.emplace_back();
    saved.id = Hasher().add(digest).add(file.filename().string()).hex().substr(0, kPlanIdDigits);
    saved.file = file;
    saved.model_digest = digest;
    saved.model_name = recorded_model_name(folder);
    try {
      saved.plan = Plan::load(file);
    } catch (const NewerPlan& error) {
      saved.state = PlanState::newer;
      saved.reason = error.cause();
    } catch (const Error& error) {
      saved.state = PlanState::corrupt;
      saved.reason = error.cause();
    }
  }
  return plans;
}

Setup setup_asked_by(const Context& context, const SessionOptions& session) {
  return {.runtime = session.runtime.empty() ? "" : Runtime::open(context, session.runtime).id(),
          .providers = is_auto(session.providers) ? std::vector<std::string>()
                                                  : texts_of(parse_providers(session.providers)),
          .machine = probe_machine()};
}

/// What find_plan() makes of this plan if it has no other to choose.
std::pair<PlanState, std::string> state_on_its_own(const Context& context, const Plan& plan,
                                                   const Setup& setup,
                                                   const SessionOptions& session,
                                                   const KeysByTask& keys) {
  const auto tuned_with = [](const std::string& what) { return "it was tuned with " + what; };
  const Setup its_own{.runtime = plan.runtime, .machine = setup.machine};
  std::string other = setup_difference(context, plan, its_own, plan.ranges);
  if (!other.empty()) return {PlanState::other_machine, tuned_with(other)};
  if (lacks_bound(plan)) {
    return {PlanState::unproven, "its accuracy has no confidence bound; run `ortune tune` again"};
  }
  other = setup_difference(context, plan, setup, session.ranges);
  if (other.empty() && keys.contains(plan.task)) {
    other = option_difference(plan, keys.at(plan.task));
  }
  if (!other.empty()) return {PlanState::other_options, tuned_with(other)};
  if (!session.use_saved_plan || !session.plan_file.empty()) {
    return {PlanState::spare, "ORTUNE_PLAN or `ortune.toml` sets the saved plans aside"};
  }
  if (is_allowed(plan, setup, session)) return {PlanState::in_use, ""};
  return {PlanState::spare, plan.only_by_name && setup.providers.empty()
                                ? "it did not beat the CPU, so it needs its `--provider`"
                                : "`ortune.toml` asks for another goal or accuracy"};
}

/// Sorts the plans of one graph, newest first, and gives each its state.
void settle_plan_states(const Context& context, const Setup& setup, const SessionOptions& session,
                        const KeysByTask& keys, std::vector<SavedPlan>& plans) {
  std::ranges::stable_sort(plans, std::greater{}, [](const SavedPlan& each) {
    return each.plan ? each.plan->tuned_at_ms : 0;
  });
  std::map<std::pair<std::string, std::map<std::string, std::string>>, std::string> in_use;
  for (SavedPlan& saved : plans) {
    if (!saved.plan) continue;
    const Plan& plan = *saved.plan;
    if (plan.model_digest != saved.model_digest) {
      saved.state = PlanState::corrupt;
      saved.reason = "it is in the folder of another model's plans";
      continue;
    }
    std::tie(saved.state, saved.reason) = state_on_its_own(context, plan, setup, session, keys);
    if (saved.state != PlanState::in_use) continue;
    const auto [first, added] = in_use.try_emplace({plan.task, plan.task_options}, saved.id);
    if (added) continue;
    saved.state = PlanState::spare;
    saved.reason = fmt::format("the plan {} comes first", first->second);
  }
}

std::optional<TaskKey> key_in_use(const Context& context, const Model& model,
                                  const TaskRequest& request) try {
  return open_task(context.without_log(), model, request)->use().key;
} catch (const Error&) {
  return std::nullopt;  // It takes flags to open this task, and those are not known.
}

}  // namespace

std::vector<SavedPlan> list_plans(const Context& context, const SessionOptions& session) {
  const Setup setup = setup_asked_by(context, session);
  std::vector<SavedPlan> all;
  for (const fs::path& folder : list_folder(plans_folder(context))) {
    std::vector<SavedPlan> plans = read_plan_folder(folder, folder.filename().string());
    settle_plan_states(context, setup, session, {}, plans);
    std::ranges::move(plans, std::back_inserter(all));
  }
  std::ranges::stable_sort(all, {}, &SavedPlan::model_name);
  return all;
}

std::vector<SavedPlan> list_plans(const Context& context, const SessionOptions& session,
                                  const Model& model, const TaskRequest& request) {
  const Context own = context_for(context, model);
  const std::string& digest = model.digest();
  std::vector<SavedPlan> plans = read_plan_folder(plans_folder(own) / digest, digest);
  if (const fs::path& bundle = own.options().bundle; !bundle.empty()) {
    for (SavedPlan& each : read_plan_folder(bundle / kBundledPlans, digest)) {
      each.bundled = true;
      if (!each.plan || each.plan->model_digest == digest) plans.push_back(std::move(each));
    }
  }
  KeysByTask keys;
  TaskRequest named = request;
  for (SavedPlan& each : plans) {
    if (each.model_name.empty()) each.model_name = readable_model_name(model);
    if (!each.plan || keys.contains(each.plan->task)) continue;
    named.name = each.plan->task;
    if (const auto key = key_in_use(own, model, named)) keys[key->name] = *key;
  }
  settle_plan_states(own, setup_asked_by(own, session), session, keys, plans);
  return plans;
}

SavedPlan examine_plan(const Context& context, const SessionOptions& session,
                       const fs::path& file) {
  const Plan plan = Plan::load(file);
  SavedPlan saved{.file = file, .model_digest = plan.model_digest, .plan = plan};
  for (SavedPlan& each : list_plans(context, session)) {
    std::error_code ignored;
    if (fs::equivalent(each.file, file, ignored)) return std::move(each);
    if (each.model_digest == plan.model_digest) saved.model_name = each.model_name;
  }
  std::tie(saved.state, saved.reason) =
      state_on_its_own(context, plan, setup_asked_by(context, session), session, {});
  if (saved.state == PlanState::in_use || saved.state == PlanState::spare) {
    saved.state = PlanState::spare;
    saved.reason = "it is not in the store, so commands need `--plan FILE`";
  }
  return saved;
}

void remove_plan(const SavedPlan& saved) {
  std::error_code error;
  fs::remove(saved.file, error);
  if (error) {
    throw Error(ErrorCode::io, fmt::format("cannot remove `{}`", saved.file.string()),
                error.message(), "check the permissions of its folder");
  }
  const fs::path folder = saved.file.parent_path();
  if (!plan_files_in(folder).empty()) return;
  fs::remove(folder / kModelNameFile, error);
  fs::remove(folder, error);  // It stays if anything else is in it.
}

void record_model_name(const Context& context, const Task& task) {
  const Model& model = task.model();
  std::string name = readable_model_name(model);
  const bool one_of_several = task.modules().size() == 1 && model.modules().size() > 1;
  if (one_of_several && model.module() != "model" && !name.ends_with(".onnx")) {
    name += fmt::format(" ({})", model.module());
  }
  try_or_log(context, [&] {
    write_file(plans_folder(context) / model.digest() / kModelNameFile, name + '\n');
  });
}

}  // namespace ortune
