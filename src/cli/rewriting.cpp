#include "cli/rewriting.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/inputs.h"
#include "ortune/rewrites.h"

namespace ortune::cli {
namespace {

RewriteInfo rewrite_named(const std::string& name) {
  Words known;
  for (const RewriteInfo& each : list_rewrites()) {
    if (each.name == name) return each;
    known.push_back(each.name);
  }
  const std::string meant = nearest_match(name, known);
  throw Error(ErrorCode::invalid_argument, "`--rewrite` is not valid",
              fmt::format("`{}` is no rewrite, or is one that only `ortune tune` can set up", name),
              meant.empty() ? fmt::format("use one of {}", fmt::join(known, ", "))
                            : fmt::format("did you mean `{}`?", meant));
}

std::string summary_of(const Exported& exported) {
  std::string text = "wrote " + exported.files[0].string();
  if (exported.files.size() > 1) text += " and " + exported.files[1].string();
  const std::string changes = describe(exported.recipe);
  text += ": " + (changes.empty() ? "the graph as it is" : changes);
  if (!exported.plan) return text;
  return fmt::format("{}, by the {} plan for {}", text, to_string(exported.plan->accuracy),
                     exported.plan->task);
}

}  // namespace

Outcome export_command(const Invocation& call) {
  const Arguments& args = call.args;
  if (args.output.empty()) {
    throw Error(ErrorCode::invalid_argument, "there is nowhere to write the graph",
                "`--output` was not given", "add `-o FILE.onnx`");
  }
  const Model model = Model::open(call.context, args.model, args.model_options);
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

void add_rewrite_flag(const Flags& command, Arguments& args) {
  const auto add = [&recipe = args.session.recipe](const std::string& name) {
    if (!recipe) recipe.emplace();
    recipe->rewrites.push_back({.name = rewrite_named(name).name});
  };
  command.under(kLoading).list("--rewrite", "NAME", add,
                               "Rewrite the graph, such as by fuse, instead of as the plan says");
}

void warn_of_rewrites(const Invocation& call) {
  for (const Rewrite& rewrite : call.args.session.recipe.value_or(Recipe()).rewrites) {
    if (!rewrite_named(rewrite.name).lossy) continue;
    call.console.log(LogLevel::warning,
                     fmt::format("`{}` changes the answers, and no gate has checked by how much; "
                                 "`ortune tune` does",
                                 rewrite.name));
  }
}

}  // namespace ortune::cli
