// Chooses a model's task from the caller's request and the model's files.

#include <fmt/format.h>

#include <algorithm>

#include "base/suggest.h"
#include "models/model_files.h"
#include "ortune/error.h"
#include "ortune/task.h"
#include "plan/ranges.h"
#include "schema/schema.h"
#include "tasks/list.h"
#include "tasks/towers.h"

namespace ortune {
namespace {

using Tasks = std::vector<const TaskSpec*>;

[[noreturn]] void reject_name(std::string_view name) {
  std::vector<std::string> names;
  for (const TaskSpec* task : all_tasks()) names.emplace_back(task->name);
  throw Error(ErrorCode::invalid_argument, fmt::format("there is no task `{}`", name),
              "a task says how a model's inputs are made", suggest(name, names));
}

/// For example "`embed` or `rerank`".
std::string alternatives(const Tasks& tasks) {
  std::string text;
  for (const TaskSpec* task : tasks) {
    text += fmt::format("{}`{}`", text.empty() ? "" : " or ", task->name);
  }
  return text;
}

bool takes_all(const TaskSpec& task, const std::vector<InputKind>& kinds) {
  return std::ranges::all_of(
      kinds, [&](InputKind kind) { return std::ranges::count(task.inputs, kind) > 0; });
}

Tasks allowed_by(const Model& model, const TaskRequest& request) {
  const Tasks all(all_tasks().begin(), all_tasks().end());
  Tasks tasks = all;
  std::erase_if(tasks, [&](const TaskSpec* task) {
    return !request.name.empty() && request.name != task->name && request.name != task->command;
  });
  if (tasks.empty()) reject_name(request.name);
  std::erase_if(tasks, [&](const TaskSpec* task) {
    const bool converts = request.inputs.size() == 1 && task->converts != nullptr &&
                          (tasks.size() == 1 || task->converts(model, request.inputs[0]));
    return !converts && !takes_all(*task, request.inputs);
  });
  if (tasks.empty()) {
    throw Error(ErrorCode::invalid_argument, "the inputs and options are for different tasks",
                "texts, pictures, audio and tensors exclude each other",
                "pass inputs of one kind, and a `--task` that takes them");
  }
  for (const std::string& name : request.options.names()) {
    const auto lacks = [&](const TaskSpec* task) { return task->options->find(name) == nullptr; };
    if (std::ranges::all_of(tasks, lacks)) {
      Tasks owners = all;
      std::erase_if(owners, lacks);
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("the option `{}` does not apply to {}", name, alternatives(tasks)),
                  owners.empty() ? "no task has it" : "it is for " + alternatives(owners),
                  "leave it out, or pass the `--task` and the inputs that it is for");
    }
    std::erase_if(tasks, lacks);
  }
  return tasks;
}

/// The task of several graphs that `model` is one of; null if it stands alone.
const TaskSpec* task_of_modules(const Model& model) {
  const auto found = std::ranges::find_if(all_tasks(), [&](const TaskSpec* task) {
    return task->modules != nullptr && task->fits(model, {}) != TaskFit::none;
  });
  return found == all_tasks().end() ? nullptr : *found;
}

/// The model as a task starts from it. The ranges are the main graph's, and one of several graphs
/// may not be that.
Model to_open(const Model& given, const TaskRequest& request) {
  // A task gives a graph its own head, but tensors are for the graph as it is given.
  const bool of_tensors = request.inputs == std::vector{InputKind::tensors};
  Model model = of_tensors ? given : ModelAccess::with_head(given, {});
  if (request.ranges.empty() || task_of_modules(model) != nullptr) return model;
  return with_fixed_dimensions(model, request.ranges);
}

std::shared_ptr<const Task> open_as(const TaskSpec& spec, const Context& context,
                                    const Model& model, TaskRequest request) {
  request.name = spec.name;
  request.options = request.options.over(request.defaults.only(*spec.options));
  request.defaults = {};
  return spec.open(context, model, request);
}

/// A task other than `failed` that fits the model at least as well, and opens it; null if none
/// does.
const TaskSpec* better_task(const TaskSpec& failed, const Context& context, const Model& model) {
  const TaskSpec* best = nullptr;
  TaskFit least = std::max(TaskFit::likely, failed.fits(model, {}));
  for (const TaskSpec* task : all_tasks()) {
    try {
      const TaskFit fit = task->fits(model, {});
      if (task == &failed || fit < least || (best != nullptr && fit == least)) continue;
      open_as(*task, context.without_log(), model, {.only_times = true});
      best = task;
      least = fit;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
    }
  }
  return best;
}

/// As open_as(), but if the model is for another task, the error's hint says which.
std::shared_ptr<const Task> open_or_redirect(const TaskSpec& spec, const Context& context,
                                             const Model& model, const TaskRequest& request) try {
  return open_as(spec, context, model, request);
} catch (const Error& error) {
  const ErrorCode code = error.code();
  const bool of_the_model = code == ErrorCode::invalid_model || code == ErrorCode::unsupported ||
                            code == ErrorCode::not_found;
  const TaskSpec* other = of_the_model ? better_task(spec, context, model) : nullptr;
  if (other == nullptr) throw;
  if (other->command == spec.command && request.options.has("pooling")) {
    throw Error(code, error.message(), error.cause(),
                "leave out `--pooling`, which the model declares");
  }
  throw Error(code, error.message(), error.cause(),
              fmt::format("this model is for `ortune {}`, on {}s; in C++ and Python, for `{}`",
                          other->command, other->noun, other->class_name));
}

/// The task of `tasks` that fits best, and how well. One that must convert its inputs comes last.
std::pair<const TaskSpec*, TaskFit> best_fitting(const Tasks& tasks, const Model& model,
                                                 const TaskRequest& request) {
  const OptionValues options = request.options.over(request.defaults);
  std::pair<const TaskSpec*, TaskFit> best{nullptr, TaskFit::none};
  for (const TaskSpec* task : tasks) {
    if (!takes_all(*task, request.inputs)) continue;
    const TaskFit fit = task->fits(model, options);
    // A command may be named after one of its tasks, which a child process must find again.
    if (task->name == request.name && fit != TaskFit::none) return {task, fit};
    if (best.first == nullptr || fit > best.second) best = {task, fit};
  }
  return best;
}

}  // namespace

const TaskSpec& task_named(std::string_view name) {
  const auto found = std::ranges::find(all_tasks(), name, &TaskSpec::name);
  if (found == all_tasks().end()) reject_name(name);
  return **found;
}

std::shared_ptr<const Task> open_task_as(const TaskSpec& spec, const Context& context,
                                         const Model& model, const TaskRequest& request) {
  return open_or_redirect(spec, context, to_open(model, request), request);
}

std::shared_ptr<const Task> open_task(const Context& context, const Model& given,
                                      const TaskRequest& request, std::string* passed_over) {
  const Model model = to_open(given, request);
  const Tasks tasks = allowed_by(model, request);
  if (tasks.size() == 1) return open_or_redirect(*tasks[0], context, model, request);
  const auto [spec, fit] = best_fitting(tasks, model, request);
  const TaskSpec& fallback = tensors_task();
  if (fit == TaskFit::certain || spec == &fallback || std::ranges::count(tasks, &fallback) == 0) {
    return open_or_redirect(*spec, context, model, request);
  }
  // A network outage must be reported, and not turn the model into one for another task.
  std::ignore = ModelAccess::files(model).source_files(true);
  try {
    return open_as(*spec, context, model, request);
  } catch (const Error& error) {
    // With real inputs, the user means their task unless the graph is not one for it.
    if (error.code() == ErrorCode::invalid_argument ||
        (!request.inputs.empty() && error.code() != ErrorCode::invalid_model)) {
      throw;
    }
    if (passed_over != nullptr && fit != TaskFit::none) {
      *passed_over = fmt::format("The model is run on raw tensors, not for `{}`: {}: {}.",
                                 spec->name, error.message(), error.cause());
    }
  }
  return open_as(fallback, context, model, request);
}

std::shared_ptr<LoadedTask> load_task(const TaskSpec& spec, const Context& context,
                                      const Model& model, const OptionValues& options,
                                      const SessionOptions& session) {
  return open_task_as(spec, context, model, {.options = options, .ranges = session.ranges})
      ->load(context, {session});
}

std::vector<Module> modules_of(const Context& context, const Model& model,
                               const OptionValues& options) {
  if (const TaskSpec* task = task_of_modules(model)) return task->modules(context, model, options);
  return tower_modules(context, model);
}

std::string task_of(const Context& context, const Model& model) {
  // What is missing is said when the model is loaded.
  return std::string(open_task(context.without_log(), model, {.only_times = true})->spec().name);
}

}  // namespace ortune
