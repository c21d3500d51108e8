#include "cli/loading.h"

#include <fmt/format.h>

#include "config/configured.h"
#include "plan/option_tables.h"
#include "schema/schema.h"
#include "tasks/embed/options.h"
#include "tasks/transcribe/options.h"

namespace ortune::cli {
namespace {

ConfigValues configured_for(const Context& context, const Arguments& args, const Model& model) {
  if (args.config == "none") return {.session = args.options};
  return configured(args.config.empty() ? ModelConfig::find(model) : ModelConfig::load(args.config),
                    context, model, args.options, args.served);
}

Words read_labels(const Context& context, const std::string& file) {
  // The reader would warn of blank lines, which are dealt with here.
  TextReader reader(context.without_log(), file, {.format = TextFormat::text});
  Words labels;
  while (auto label = reader.next()) labels.push_back(std::move(*label));
  for (std::string& label : labels) label.erase(label.find_last_not_of(" \t") + 1);
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (!labels.empty()) return labels;
  throw Error(ErrorCode::invalid_input, "there are no labels", fmt::format("`{}` is empty", file),
              "give one a line");
}

}  // namespace

Model open_model(const Invocation& call) {
  return Model::open(call.context, call.args.model, call.args.model_options);
}

OptionValues loading_values(const Invocation& call, const Model& model) {
  return configured_for(call.context, call.args, model).session;
}

SessionOptions session_options(const Invocation& call, const Model& model) {
  // Unlike the library, the command line follows the last plan that was tuned, however loose.
  return loading_values(call, model).as(SessionOptions{.accuracy = Accuracy::fast});
}

TaskRequest task_request(const Invocation& call, const Model& model) {
  const TaskFlags& flags = call.args.task;
  // session_options() logs the notices about the configuration, so they are not repeated here.
  const ConfigValues file = configured_for(call.context.without_log(), call.args, model);
  TaskRequest request{.name = flags.name.empty() ? file.task : flags.name,
                      .options = flags.options,
                      .defaults = file.task_defaults,
                      .ranges = file.session.as<ShapeRanges>()};
  if (!flags.labels.empty()) {
    request.options = request.options.with("labels", read_labels(call.context, flags.labels));
  }
  // A prompt's name beats the other ways to pick one, but the file must not beat a flag.
  if (flags.prompt || flags.options.has("kind")) {
    request.defaults = request.defaults.with("prompt_name", {});
  }
  if (flags.prompt && SpeechModules::is_speech(model)) {
    request.options =
        OptionValues::of(TranscribeOptions{.prompt = *flags.prompt}).over(request.options);
  } else if (flags.prompt) {
    const TextKind kind = request.options.over(request.defaults).as<EmbedOptions>().kind;
    const EmbedOptions prompted{.prompts = {{kind, *flags.prompt}}};
    request.options = OptionValues::of(prompted).over(request.options);
  }
  return request;
}

OptionValues task_values(const Invocation& call, const Model& model) {
  const TaskRequest request = task_request(call, model);
  return request.options.over(request.defaults);
}

SessionOptions module_options(const Invocation& call, const Model& module,
                              const SessionOptions& main, const Words& providers) {
  Arguments args = call.args;
  args.options = args.options.without(schema_of<ShapeRanges>());  // Those are the main graph's.
  SessionOptions own = session_options({args, call.context, call.console}, module);
  if (!providers.empty()) own.providers = providers;
  // An accelerator that was named for the module stays, so that no plan moves it to the CPU.
  const bool named = !providers.empty() && providers != Words{"auto"} && providers != Words{"cpu"};
  if (!named && own.providers == main.providers) {
    own.providers.clear();
  } else if (own.providers.empty() || own.providers == Words{"auto"}) {
    own.providers = {"cpu"};
  }
  return own;
}

LoadOptions load_options(const Invocation& call, const Model& model, const Task& task) {
  const std::string& main = task.model().module();
  // The task's own model may have lost dimensions that the configuration names.
  LoadOptions options{.session =
                          session_options(call, model.module() == main ? model : task.model())};
  for (const Module& each : task.modules()) {
    if (each.model.module() == main) continue;
    Words providers;
    const OptionField* field = task.spec().options->find(each.role + "_providers");
    if (field != nullptr && task.request().options.has(field->name)) {
      providers = std::get<Words>(task.request().options.get(*field));
    }
    options.modules[each.role] = module_options(call, each.model, options.session, providers);
  }
  return options;
}

}  // namespace ortune::cli
