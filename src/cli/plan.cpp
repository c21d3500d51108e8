#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/strings.h"
#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/loading.h"
#include "cli/plan_report.h"

namespace ortune::cli {
namespace {

using SavedPlans = std::vector<SavedPlan>;

struct PlanFlags {
  [[nodiscard]] bool narrows() const { return goal || accuracy || !task.empty(); }
  [[nodiscard]] bool picks(const SavedPlan& saved) const {
    if (!saved.plan) return !narrows();
    const Plan& plan = *saved.plan;
    return plan.goal == goal.value_or(plan.goal) &&
           plan.accuracy == accuracy.value_or(plan.accuracy) && (task.empty() || plan.task == task);
  }

  std::optional<Goal> goal;
  std::optional<Accuracy> accuracy;
  std::string task;
  bool all = false;
};

/// What the command's argument names.
enum class PlanTarget { everything, model, id, file };

PlanTarget plan_target(const std::string& given) {
  if (given.empty()) return PlanTarget::everything;
  if (is_file(given)) return given.ends_with(".json") ? PlanTarget::file : PlanTarget::model;
  return is_hex(given, kPlanIdDigits) && !is_folder(given) ? PlanTarget::id : PlanTarget::model;
}

/// Looking at plans must not download a model or a runtime.
Context without_downloads(const Context& context) {
  ContextOptions options = context.options();
  options.offline = true;
  return Context(std::move(options));
}

SessionOptions session_for_any_model(const Invocation& call) {
  return call.args.options.as(SessionOptions{.accuracy = Accuracy::fast});
}

template <class Open>
std::vector<Model> graphs_if_at_hand(const Open& open) try {
  return open();
} catch (const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw;
  return {};
}

/// For a folder or repository with several graphs and no main one, each of which has its own plans.
std::vector<Model> separate_graphs(const Invocation& call) {
  std::vector<Model> graphs;
  for (const std::string& module : Model::list_modules(call.context, call.args.model)) {
    const auto open = [&] {
      return std::vector{Model::open(call.context, call.args.model, {.module = module})};
    };
    std::ranges::move(graphs_if_at_hand(open), std::back_inserter(graphs));
  }
  return graphs;
}

/// The graphs that MODEL's plans may be keyed on. None for a Hub model that is not in the store.
std::vector<Model> planned_graphs(const Invocation& call) try {
  const Model model = open_model(call);
  std::vector<Model> graphs = graphs_if_at_hand([&] {
    std::vector<Model> planned;
    for (const Module& each : modules_of(call.context, model)) {
      if (!each.steps && !each.minor) planned.push_back(each.model);
    }
    return planned;
  });
  graphs.push_back(model);
  return graphs;
} catch (const Error& error) {
  const ModelOptions& chosen = call.args.model_options;
  if (!chosen.file.empty() || !chosen.module.empty()) throw;
  std::vector<Model> graphs = graphs_if_at_hand([&] { return separate_graphs(call); });
  if (!graphs.empty() || error.code() == ErrorCode::network) return graphs;
  if (error.code() != ErrorCode::not_found) throw;
  throw Error(
      error.code(), error.message(), error.cause(),
      "pass a model, or an id from `ortune plan list`, which also works if the model is gone");
}

SavedPlans plans_of_model(const Invocation& call) {
  const std::vector<Model> graphs = planned_graphs(call);
  SavedPlans plans;
  if (graphs.empty()) {
    const std::string& name = call.args.model;
    plans = list_plans(call.context, session_for_any_model(call));
    std::erase_if(plans, [&](const SavedPlan& each) {
      return each.model_name != name && !each.model_name.starts_with(name + " (");
    });
  }
  for (const Model& graph : graphs) {
    if (std::ranges::count(plans, graph.digest(), &SavedPlan::model_digest) > 0) continue;
    const SessionOptions session = session_options(call, graph);
    std::ranges::move(list_plans(call.context, session, graph, task_request(call, graph)),
                      std::back_inserter(plans));
  }
  return plans;
}

/// All plans that the argument names, before the flags narrow them.
SavedPlans plans_named(const Invocation& given) {
  const Context context = without_downloads(given.context);
  const Invocation call{given.args, context, given.console};
  const std::string& name = call.args.model;
  const PlanTarget target = plan_target(name);
  if (target == PlanTarget::model) return plans_of_model(call);
  if (target == PlanTarget::file) return {examine_plan(context, session_for_any_model(call), name)};
  SavedPlans plans = list_plans(context, session_for_any_model(call));
  if (target == PlanTarget::everything) return plans;
  std::erase_if(plans, [&](const SavedPlan& each) { return each.id != name; });
  if (!plans.empty()) return plans;
  throw Error(ErrorCode::not_found, fmt::format("cannot find the plan `{}`", name),
              "no plan in the store has that id", "`ortune plan list` shows the ids");
}

SavedPlans plans_picked(const Invocation& call, const PlanFlags& own) {
  SavedPlans plans = plans_named(call);
  std::erase_if(plans, [&](const SavedPlan& each) { return !own.picks(each); });
  return plans;
}

void keep_plans_in_use(SavedPlans& plans) {
  std::erase_if(plans, [](const SavedPlan& each) { return each.state != PlanState::in_use; });
}

Outcome plan_list_command(const Invocation& call, const PlanFlags& own) {
  const SavedPlans plans = plans_picked(call, own);
  call.print_result({{"plans", list_of(plans, saved_plan_document)}}, saved_plans_table(plans));
  if (plans.empty()) call.console.log(LogLevel::info, "there is no plan; `ortune tune` makes one");
  return Outcome::done;
}

Outcome plan_show_command(const Invocation& call, const PlanFlags& own) {
  SavedPlans plans = plans_picked(call, own);
  if (plans.empty()) {
    throw Error(ErrorCode::not_found, "there is no plan to show",
                own.narrows() ? "no saved plan fits those flags" : "none is saved",
                "`ortune plan list` shows the plans, and `ortune tune` makes one");
  }
  const PlanTarget target = plan_target(call.args.model);
  if (!own.narrows() && (target == PlanTarget::model || target == PlanTarget::everything)) {
    const SavedPlan first = plans.front();
    keep_plans_in_use(plans);
    if (plans.empty()) {
      throw Error(ErrorCode::not_found, "no plan is in use here",
                  fmt::format("the plan {} is not, since {}", first.id, first.reason),
                  "pass an id from `ortune plan list`, or run `ortune tune`");
    }
  }
  Words descriptions;
  for (const SavedPlan& each : plans) descriptions.push_back(saved_plan_description(each));
  call.print_result({{"plans", list_of(plans, saved_plan_document)}}, join(descriptions, "\n"));
  return Outcome::done;
}

/// Empty if it may be removed.
std::string why_plan_stays(const SavedPlan& saved, PlanTarget target) {
  if (saved.bundled) return "it is part of a bundle, which is checked as a whole";
  if (saved.plan || target == PlanTarget::id) return {};
  return fmt::format("it cannot be read as a plan; `ortune plan remove {}` removes it", saved.id);
}

/// The plans that are in use now for the models that have lost some.
SavedPlans plans_in_use_after(const Invocation& call, PlanTarget target,
                              const SavedPlans& removed) {
  Arguments args = call.args;
  if (target != PlanTarget::model) args.model.clear();
  SavedPlans plans = plans_named({args, call.context, call.console});
  keep_plans_in_use(plans);
  std::erase_if(plans, [&](const SavedPlan& each) {
    return target != PlanTarget::model &&
           std::ranges::count(removed, each.model_digest, &SavedPlan::model_digest) == 0;
  });
  return plans;
}

Outcome plan_remove_command(const Invocation& call, const PlanFlags& own) {
  const PlanTarget target = plan_target(call.args.model);
  if (own.all != (target == PlanTarget::everything)) {
    throw Error(ErrorCode::invalid_argument, "it is not clear which plans to remove",
                own.all ? "`--all` is for the plans of every model" : "no model or id is named",
                "pass one of a model, an id from `ortune plan list`, and `--all`");
  }
  SavedPlans removed;
  SavedPlans kept;
  for (SavedPlan& each : plans_picked(call, own)) {
    if (each.id.empty()) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("will not remove `{}`", each.file.string()), "it is not in the store",
                  "delete the file yourself");
    }
    if (const std::string why = why_plan_stays(each, target); !why.empty()) {
      call.console.log(LogLevel::warning, fmt::format("{} stays, since {}", each.id, why));
      kept.push_back(std::move(each));
    } else {
      remove_plan(each);
      removed.push_back(std::move(each));
    }
  }
  const SavedPlans in_use = plans_in_use_after(call, target, removed);
  std::string text = fmt::format("removed {}\n", format_count(removed.size(), "plan"));
  if (!in_use.empty()) {
    text += "commands now use:\n" + saved_plans_table(in_use);
  } else if (!removed.empty()) {
    text += "commands now use the default settings\n";
  }
  call.print_result({{"removed", list_of(removed, saved_plan_document)},
                     {"kept", list_of(kept, saved_plan_document)},
                     {"in_use", list_of(in_use, saved_plan_document)}},
                    text);
  return Outcome::done;
}

}  // namespace

void add_plan(const Flags& program, Arguments& args) {
  const Flags plan = program.command("plan", "List, describe and remove saved plans");
  Words tasks;
  for (const TaskSpec* task : all_tasks()) tasks.emplace_back(task->name);
  const auto add = [&](const char* name, const WithFlags<PlanFlags>& own, const char* help) {
    Flags command = add_command(plan, args, {name, help, own});
    command.positional("MODEL", args.model, false,
                       "A model, an id from the list, or a plan's .json file");
    add_file_flags(command, args);
    command.choice("--goal", {"throughput", "latency"}, own->goal, "Only the plans for this goal");
    command.choice("--accuracy", {"exact", "close", "fast"}, own->accuracy,
                   "Only the plans of this level");
    command.one_of(
        "--task", tasks, [own](std::size_t index) { own->task = all_tasks()[index]->name; },
        "Only the plans for this task");
    command.value("--config", "FILE|none", args.config,
                  "Use this file, not the nearest ortune.toml");
    return command;
  };
  add("list", WithFlags(plan_list_command), "Show the saved plans, and which are in use here");
  add("show", WithFlags(plan_show_command), "Describe the plan in use, or those that are picked");
  const WithFlags remove(plan_remove_command);
  add("remove", remove, "Delete a model's plans, or one by its id")
      .toggle("--all", remove->all, "Delete the plans of every model");
}

}  // namespace ortune::cli
