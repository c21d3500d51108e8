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

Tasks allowed_by(const TaskRequest& request) {
  const Tasks all(all_tasks().begin(), all_tasks().end());
  Tasks tasks = all;
  std::erase_if(tasks, [&](const TaskSpec* task) {
    return !request.name.empty() && request.name != task->name && request.name != task->command;
  });
  if (tasks.empty()) reject_name(request.name);
  std::erase_if(tasks, [&](const TaskSpec* task) {
    return std::ranges::any_of(request.inputs, [&](InputKind kind) {
      return std::ranges::count(task->inputs, kind) == 0;
    });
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
    return task->modules != nullptr && task->fits(model) != TaskFit::none;
  });
  return found == all_tasks().end() ? nullptr : *found;
}

/// The ranges are the main graph's, and one of several graphs may not be that.
Model with_ranges(const Model& model, const ShapeRanges& ranges) {
  if (ranges.empty() || task_of_modules(model) != nullptr) return model;
  return with_fixed_dimensions(model, ranges);
}

std::shared_ptr<const Task> open_as(const TaskSpec& spec, const Context& context,
                                    const Model& model, TaskRequest request) {
  request.name = spec.name;
  request.options = request.options.over(request.defaults.only(*spec.options));
  request.defaults = {};
  return spec.open(context, model, request);
}

}  // namespace

const TaskSpec& task_named(std::string_view name) {
  const auto found = std::ranges::find(all_tasks(), name, &TaskSpec::name);
  if (found == all_tasks().end()) reject_name(name);
  return **found;
}

std::shared_ptr<const Task> open_task(const Context& context, const Model& given,
                                      const TaskRequest& request, std::string* passed_over) {
  const Model model = with_ranges(given, request.ranges);
  const Tasks tasks = allowed_by(request);
  if (tasks.size() == 1) return open_as(*tasks[0], context, model, request);
  std::vector<TaskFit> fits;
  for (const TaskSpec* task : tasks) fits.push_back(task->fits(model));
  const auto best = std::ranges::max_element(fits);
  const auto fallback = std::ranges::find(fits, TaskFit::any);
  const TaskSpec& spec = *tasks[best - fits.begin()];
  if (*best == TaskFit::certain || fallback == best || fallback == fits.end()) {
    return open_as(spec, context, model, request);
  }
  // A network outage must be reported, and not turn the model into one for another task.
  std::ignore = ModelAccess::files(model).source_files(true);
  try {
    return open_as(spec, context, model, request);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::invalid_argument) throw;
    if (passed_over != nullptr) {
      *passed_over = fmt::format("The model is run on raw tensors, not for `{}`: {}: {}.",
                                 spec.name, error.message(), error.cause());
    }
  }
  return open_as(*tasks[fallback - fits.begin()], context, model, request);
}

std::shared_ptr<LoadedTask> load_task(const TaskSpec& spec, const Context& context,
                                      const Model& model, const OptionValues& options,
                                      const SessionOptions& session) {
  const TaskRequest request{.options = options, .ranges = session.ranges};
  return spec.open(context, with_ranges(model, session.ranges), request)->load(context, {session});
}

std::vector<Module> modules_of(const Context& context, const Model& model,
                               const OptionValues& options) {
  if (const TaskSpec* task = task_of_modules(model)) return task->modules(context, model, options);
  return {{.model = model}};
}

std::string task_of(const Context& context, const Model& model) {
  // What is missing is said when the model is loaded.
  return std::string(open_task(context.without_log(), model, {.only_times = true})->spec().name);
}

}  // namespace ortune
