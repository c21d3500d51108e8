#include <fmt/format.h>

#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/loading.h"
#include "ortune/rewrites.h"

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

Outcome export_command(const Invocation& call) {
  const Arguments& args = call.args;
  if (args.output.empty()) {
    throw Error(ErrorCode::invalid_argument, "there is nowhere to write the graph",
                "`--output` was not given", "add `-o FILE.onnx`");
  }
  const Model model = open_model(call);
  const Exported exported = export_model(call.context, model, args.output,
                                         {session_options(call, model), args.external_data});
  if (args.json) {
    call.console.print_json(
        {{"model", document(model)},
         {"files", list_of(exported.files, [](const auto& file) { return Json(file.string()); })},
         {"rewrites", or_null(describe(exported.recipe))},
         {"plan", exported.plan ? document(*exported.plan) : Json()}});
  } else {
    call.console.log(LogLevel::info, summary_of(exported));
  }
  return Outcome::done;
}

}  // namespace

void add_export(const Flags& program, Arguments& args) {
  const Flags command = add_model_command(program, args,
                                          {.name = "export",
                                           .help = "Write the tuned graph as an ONNX file",
                                           .run = export_command,
                                           .one_graph = true});
  command.value("-o,--output", "FILE", args.output, "The .onnx file to write");
  command.toggle("--external-data", args.external_data,
                 "Put the weights into FILE.data (default: only over 2 GB)");
  add_plan_flags(command, args);
  add_recipe_flags(command, args);
}

}  // namespace ortune::cli
