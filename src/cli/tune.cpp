#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "cli/commands.h"
#include "cli/documents.h"
#include "cli/files.h"
#include "cli/inputs.h"
#include "cli/tune_report.h"

namespace ortune::cli {

Outcome tune_command(const Invocation& call) {
  const Arguments& args = call.args;
  const Model model = Model::open(call.context, args.model, args.model_options);
  std::vector<std::string> read_files = args.inputs;
  read_files.push_back(model.path().string());
  check_output(args.output, read_files);

  TuneOptions options = args.tune;
  options.embed = args.embed;
  options.runtime = args.session.runtime;
  options.providers = args.session.providers;
  options.overrides = args.session.overrides;
  options.plan_file = args.session.plan_file;
  options.use_saved_plan = args.session.use_saved_plan;
  const auto start = std::chrono::steady_clock::now();
  RealInputs inputs = read_inputs(call, model);
  options.texts = std::move(inputs.texts);
  options.calls = std::move(inputs.calls);

  call.console.log(LogLevel::info, fmt::format("tuning {} for {}, for up to {:g} s", model.name(),
                                               to_string(options.goal), options.budget.count()));
  // Reading counts against the budget, but a slow pipe must not use all of it up.
  options.budget -= std::min<std::chrono::duration<double>>(
      std::chrono::steady_clock::now() - start, options.budget / 2);
  const TuneReport report = tune(call.context, model, options);
  call.console.log(LogLevel::info, fmt::format("saved the plan to {}", report.saved_to.string()));
  if (!args.output.empty()) report.plan.save(args.output);
  if (args.json) {
    Json result{{"model", document(model)}};
    result.update(report_document(report));
    call.console.print_json(result);
  } else {
    call.console.print(report_text(report));
  }
  return Outcome::done;
}

}  // namespace ortune::cli
