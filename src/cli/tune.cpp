#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "base/clock.h"
#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/files.h"
#include "cli/html/reports.h"
#include "cli/inputs.h"
#include "cli/text.h"
#include "cli/tune_report.h"
#include "workflows/by_name.h"

namespace ortune::cli {
namespace {

/// Whether its modules are those of one task, and so share a plan.
bool is_one_task(const Invocation& call) try {
  const Model model = Model::open(call.context, call.args.model);
  const std::string name = task_request(call, model).name;
  return std::ranges::any_of(all_tasks(), [&](const TaskSpec* task) {
    return task->modules != nullptr && (name.empty() || name == task->name) &&
           task->fits(model, {}) != TaskFit::none;
  });
} catch (const Error&) {
  return false;
}

/// The modules to tune in turn: those that `--inputs` feeds by name, else all of a folder that has
/// no main graph. Empty if the model is just one graph.
Words modules_to_tune(const Invocation& call) {
  const Arguments& args = call.args;
  const bool is_folder = std::filesystem::is_directory(args.model);
  const bool any_named = std::ranges::any_of(
      args.inputs, [](const std::string& each) { return !InputFile(each).name.empty(); });
  if (!args.model_options.file.empty() || !args.model_options.module.empty() ||
      (!is_folder && (!any_named || !args.model.starts_with("hf:")))) {
    return {};
  }
  Words all = Model::list_modules(call.context, args.model);
  if (all.size() < 2) return {};
  Words fed = all;
  std::erase_if(fed, [&](const std::string& module) {
    return std::ranges::none_of(
        args.inputs, [&](const std::string& each) { return module_fed_by(each, all) == module; });
  });
  if (!fed.empty()) return fed;
  return is_folder && args.inputs.empty() && std::ranges::count(all, "model") == 0 &&
                 !is_one_task(call)
             ? all
             : fed;
}

std::optional<Placement> profile_of(const Invocation& call, const Model& model, Work work,
                                    const TuneReport& report) {
  if (report.interrupted) return std::nullopt;
  SessionOptions session = session_options(call, model);
  session.plan_file = report.saved_to;
  work.request.name = report.plan.task;
  // Tuning has used up any pictures and audio. A task can generate its own, but a bare graph
  // cannot.
  if (work.inputs.images || work.inputs.clips) {
    const bool is_bare = task_named(report.plan.task).converts != nullptr;
    work.inputs = is_bare ? read_inputs(call, model) : RealInputs();
  }
  return explain(call.context, model, work, session);
}

TuneReport tune_one(const Invocation& call, const Model& model, std::size_t shares,
                    const std::string& output) {
  const Arguments& args = call.args;
  Plan::check_replaceable(output);

  auto options = loading_values(call, model).as<TuneOptions>();
  if (options.budget) *options.budget /= static_cast<double>(shares);
  options.compile_budget /= static_cast<double>(shares);
  const Stopwatch reading;
  const Work work = read_work(call, model);

  // Without a budget, tune() says how long it will take once it has measured the model.
  call.console.log(
      LogLevel::info,
      fmt::format(
          "tuning {}{} for {}{}", shares > 1 ? model.module() + " of " : "", model.name(),
          to_string(options.goal),
          options.budget ? fmt::format(", for up to {:g} s", options.budget->count()) : ""));
  if (auto& budget = options.budget) {
    // Reading counts against the budget, but a slow pipe must not use all of it up.
    *budget -= std::min(std::chrono::duration<double>(reading.seconds()), *budget / 2);
  }
  TuneReport report = tune(call.context, model, work, options);
  call.console.log(LogLevel::info, fmt::format("saved the plan to {}", report.saved_to.string()));
  if (!output.empty()) report.plan.save(output);
  if (!args.report.empty()) {
    write_text(args.report, tune_page(model.name(), report, profile_of(call, model, work, report)));
  }
  return report;
}

void tune_modules(const Invocation& call, const Words& modules) {
  const Arguments& args = call.args;
  if (!args.output.empty() && !std::filesystem::is_directory(args.output)) {
    throw Error(ErrorCode::invalid_argument, "`-o` must be a folder",
                "each module gets a plan of its own",
                "create the folder, or pick one module with `--module`");
  }
  if (!args.report.empty()) {
    throw Error(ErrorCode::invalid_argument, "`--report` is for one module",
                "this folder has several", "pick one with `--module`");
  }
  const auto output_for = [&](const Model& model) {
    std::string name = model.module() + ".json";
    std::ranges::replace(name, '/', '-');
    return args.output.empty() ? "" : (std::filesystem::path(args.output) / name).string();
  };
  std::vector<Model> models;
  for (const std::string& module : modules) {
    models.push_back(Model::open(call.context, args.model, {.module = module}));
    session_options(call, models.back());  // A mistake should show before any budget is spent.
    Plan::check_replaceable(output_for(models.back()));
  }
  Json results = Json::array();
  for (const Model& model : models) {
    const TuneReport report = tune_one(call, model, models.size(), output_for(model));
    results.push_back(document_about(model, document(report)));
    if (!args.json) {
      call.console.print(fmt::format("{}module {}\n{}", results.size() > 1 ? "\n" : "",
                                     printable(model.module()),
                                     report_text(report, args.verbosity == Verbosity::verbose)));
    }
    if (report.interrupted) break;
  }
  if (args.json) call.console.print_json({{"modules", results}});
}

Outcome tune_command(const Invocation& call) {
  const Arguments& args = call.args;
  const Words modules = modules_to_tune(call);
  if (modules.size() > 1) {
    tune_modules(call, modules);
    return Outcome::done;
  }
  const Model model =
      Model::open(call.context, args.model,
                  modules.empty() ? args.model_options : ModelOptions{.module = modules[0]});
  const TuneReport report = tune_one(call, model, 1, args.output);
  call.print_result(document_about(model, document(report)),
                    report_text(report, args.verbosity == Verbosity::verbose));
  return Outcome::done;
}

}  // namespace

void add_tune(const Flags& program, Arguments& args) {
  const Flags command =
      add_model_command(program, args,
                        {"tune", "Find the fastest correct settings, and save them as a plan",
                         tune_command, OutputPlace::file_or_folder});
  const SetOption set = into(args.options);
  add_real_inputs_flag(command, args);
  command.value("-o,--output", "FILE", args.output, "Also write the plan here");
  add_report_flag(command, args);
  add_plan_flags(command, args);
  add_flags(command.under(kLoading), schema_of<SessionOptions>(), {"cache", "lazy_buckets"}, set);
  add_flags(command, schema_of<Overrides>(), set);
  const Flags gate = command.under(std::string(schema_of<Gate>().title));
  add_limit_flag(gate, "max_relative_error", "output_errors", set);
  add_limit_flag(gate, "min_cosine", "output_cosines", set);
  add_flags(command, schema_of<Gate>(), set);
  add_flags(command, schema_of<TuneOptions>(), set);
  add_any_task_flags(command, args);
}

}  // namespace ortune::cli
