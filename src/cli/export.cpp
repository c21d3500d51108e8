#include <fmt/format.h>

#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/inputs.h"
#include "cli/loading.h"
#include "workflows/export_for.h"

namespace ortune::cli {
namespace {

std::string summary_of(const Exported& exported) {
  std::string text = "wrote " + exported.files[0].string();
  if (exported.files.size() > 1) text += " and " + exported.files[1].string();
  const std::string changes = describe(exported.recipe);
  text += ": " + (changes.empty() ? "the graph as it is" : changes);
  if (!exported.plan) return text;
  return fmt::format("{}, by the {} plan for {}", text, to_string(exported.plan->accuracy),
                     exported.plan->task);
}

/// The flags of `--for`.
struct ForProvider {
  std::string name;
  Words without;
};

Exported export_as_asked(const Invocation& call, const Model& model, const ForProvider& provider) {
  const Arguments& args = call.args;
  ExportOptions options{.session = session_options(call, model),
                        .external_data = args.external_data,
                        .provider = provider.name,
                        .without = provider.without};
  if (provider.name.empty() && args.inputs.empty()) {
    if (args.task.name.empty() && args.task.options.names().empty()) {
      return export_model(call.context, model, args.output, options);
    }
    throw Error(ErrorCode::invalid_argument, "a task's flags need `--for`",
                "a plan or `--rewrite` is exported as it is",
                "add `--for PROVIDER`, or leave them out");
  }
  // The flag beats a plan or rewrites that the configuration names.
  if (!args.options.has("rewrites")) options.session.recipe.reset();
  if (!args.options.has("plan")) options.session.plan_file.clear();
  return export_model(call.context, model, args.output, read_work(call, model), options);
}

Outcome export_command(const Invocation& call, const ForProvider& provider) {
  const Arguments& args = call.args;
  if (args.output.empty()) {
    throw Error(ErrorCode::invalid_argument, "there is nowhere to write the graph",
                "`--output` was not given", "add `-o FILE.onnx`");
  }
  const Model model = open_model(call);
  const Exported exported = export_as_asked(call, model, provider);
  if (args.json) {
    call.console.print_json(
        {{"model", document(model)},
         {"files", list_of(exported.files, [](const auto& file) { return Json(file.string()); })},
         {"rewrites", or_null(describe(exported.recipe))},
         {"plan", exported.plan ? document(*exported.plan) : Json()},
         {"missed", describe_misses(exported.fusion)},
         {"notes", exported.notes}});
    return Outcome::done;
  }
  call.console.log(LogLevel::info, summary_of(exported));
  for (const std::string& note : exported.notes) call.console.log(LogLevel::info, note);
  for (const std::string& miss : describe_misses(exported.fusion)) {
    call.console.log(LogLevel::warning, miss);
  }
  return Outcome::done;
}

}  // namespace

void add_export(const Flags& program, Arguments& args) {
  const WithFlags provider(export_command);
  const Flags command =
      add_model_command(program, args,
                        {.name = "export",
                         .help = "Write the tuned graph, or a provider's, as an ONNX file",
                         .run = provider,
                         .one_graph = true});
  command.value("-o,--output", "FILE", args.output, "The .onnx file to write");
  command.toggle("--external-data", args.external_data,
                 "Put the weights into FILE.data (default: only over 2 GB)");
  command.value("--for", "PROVIDER", provider->name,
                "Write the graph that tune would try first there; it need not be installed");
  command.list("--without", "REWRITE", provider->without, "Leave this step out of that recipe");
  add_real_inputs_flag(command, args);
  add_plan_flags(command, args);
  add_recipe_flags(command, args);
  add_any_task_flags(command, args);
}

}  // namespace ortune::cli
