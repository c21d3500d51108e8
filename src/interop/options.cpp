#include "interop/options.h"

#include "config/configured.h"
#include "schema/table.h"
#include "tasks/list.h"

namespace ortune::interop {
namespace {

/// Each row has a table of its own, because calls differ in which of them they take.
struct FrontTables {
  FrontOptions o;
  Schema config{"", &o, {option(o.config, {"config", "An ortune.toml, or auto to look for one"})}};
  Schema task{"", &o, {option(o.task, {"task", "Default: by the inputs and the model's files"})}};
  Schema concurrent{"", &o, {option(o.concurrent, {"concurrent", "Several threads will call it"})}};
  Schema output{"", &o, {option(o.output, {"output", "Also write the plan to this file"})}};
  Schema all{
      "",
      &o,
      {rows_at(config, &o), rows_at(task, &o), rows_at(concurrent, &o), rows_at(output, &o)}};
};

const FrontTables& front_tables() {
  static const FrontTables tables;
  return tables;
}

}  // namespace
}  // namespace ortune::interop

template <>
const ortune::Schema& ortune::schema_of<ortune::interop::FrontOptions>() {
  return interop::front_tables().all;
}

namespace ortune::interop {

std::vector<const Schema*> tables_of(std::string_view call) {
  const FrontTables& front = front_tables();
  const Schema* session = &schema_of<SessionOptions>();
  const auto for_any_task = [&](std::vector<const Schema*> tables) {
    tables.insert(tables.end(), {&front.config, &front.task});
    for (const TaskSpec* task : all_tasks()) tables.push_back(task->options);
    return tables;
  };
  if (call == "context") return {&schema_of<ContextOptions>()};
  if (call == "model") return {&schema_of<ModelOptions>()};
  if (call == "batcher") return {&schema_of<BatcherOptions>()};
  if (call == "doctor") return {&schema_of<DoctorOptions>()};
  if (call == "install_runtime") return {&schema_of<InstallOptions>()};
  if (call == "tune") return for_any_task({&schema_of<TuneOptions>(), &front.output});
  if (call == "bench") return for_any_task({session, &schema_of<BenchOptions>()});
  if (call == "explain") return for_any_task({session});
  const TaskSpec& task = task_named(call);
  std::vector tables{session, &front.config, task.options};
  if (task.batching == Batching::rows) tables.push_back(&front.concurrent);
  return tables;
}

OptionValues checked(const OptionValues& options, std::string_view call) {
  options.reject_unknown(tables_of(call));
  return options;
}

ModelCall model_call(const Context& context, const Model& model, const OptionValues& options,
                     std::string_view call) {
  const auto front = checked(options, call).as<FrontOptions>();
  ConfigValues file{.session = options};
  if (!front.config.empty()) {
    const auto config =
        front.config == "auto" ? ModelConfig::find(model) : ModelConfig::load(front.config);
    file = configured(config, context, model, options);
  }
  TaskRequest request{.name = front.task.empty() ? file.task : front.task,
                      .defaults = file.task_defaults};
  for (const TaskSpec* task : all_tasks()) {
    request.options = request.options.over(options.only(*task->options));
  }
  return {front, request, file.session};
}

OptionValues prompt_options(std::string_view name) {
  if (name.empty()) return {};
  return OptionValues().with(from_name<TextKind>(name) ? "kind" : "prompt_name", std::string(name));
}

}  // namespace ortune::interop
