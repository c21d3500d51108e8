#include "ortune/runtime_update.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/inputs.h"
#include "cli/text.h"
#include "cli/values.h"

namespace ortune::cli {
namespace {

/// `update cpu@1.24 model.onnx` reads well, so a runtime may stand among the models.
bool names_runtime(const std::string& word) {
  std::error_code ignored;
  if (word.find_first_of("/:") != std::string::npos || std::filesystem::exists(word, ignored)) {
    return false;
  }
  return word.find('@') != std::string::npos ||
         std::ranges::any_of(available_runtimes(),
                             [&](const RuntimeInfo& each) { return each.build.flavour == word; });
}

Json update_document(const UpdateReport& report) {
  const auto describe = [](const ModelChange& change) {
    return Json{{"model", change.model},
                {"held", change.failure.empty()},
                {"relative_error", or_null(change.relative_error)},
                {"speedup", document(change.speedup)},
                {"failure", or_null(change.failure)}};
  };
  return Object()
      .ORTUNE_ADD(report, from, to, providers)
      .add("models", list_of(report.models, describe))
      .ORTUNE_ADD(report, held, moved, lock_file, notes);
}

std::string update_text(const UpdateReport& report) {
  const std::string from = printable(report.from.id());
  if (report.models.empty()) {
    return fmt::format("{} is pinned, and there is nothing to move to\n", from);
  }
  Rows rows{{"model", "change in output", "speed (95% interval)", "verdict"}};
  for (const ModelChange& change : report.models) {
    rows.push_back({change.model,
                    change.relative_error ? format_error(*change.relative_error) : "-",
                    change.speedup ? format_ratio(*change.speedup) : "-",
                    change.failure.empty() ? "holds" : change.failure});
  }
  std::string text =
      fmt::format("{} against {}, on {}\n\n{}\n", printable(report.to.id()), from,
                  printable(join(report.providers, " + ")), format_table(rows, "lrll"));
  for (const std::string& note : report.notes) text += printable(note) + '\n';
  if (report.moved) {
    return text + fmt::format("{} now pins {}\n", printable(report.lock_file.string()),
                              printable(report.to.id()));
  }
  return text + fmt::format("the pin stays at {}\n", from);
}

Outcome runtime_update_command(const Invocation& call, const UpdateOptions& own) {
  UpdateOptions options = own;
  options.providers = call.args.options.as<SessionOptions>().providers;
  for (const std::string& name : call.args.names) {
    if (options.to.empty() && names_runtime(name)) {
      options.to = name;
      continue;
    }
    const Model model = Model::open(call.context, name, call.args.model_options);
    RealInputs inputs = read_work(call, model).inputs;
    options.models.push_back({model, std::move(inputs.texts), std::move(inputs.calls)});
  }
  const UpdateReport report = update_runtime(call.context, options);
  call.print_result(update_document(report), update_text(report));
  return report.held ? Outcome::done : Outcome::check_failed;
}

}  // namespace

void add_runtime_update(const Flags& runtime, Arguments& args) {
  const WithFlags own(runtime_update_command);
  const Flags command = add_command(
      runtime, args, {"update", "Move the pin to a newer runtime, if the models hold", own});
  command.positional("MODEL", args.names, false, kModelHelp);
  command.value("--to", "RUNTIME", own->to, "FLAVOUR[@VERSION] (default: the newest)");
  add_real_inputs_flag(command, args);
  add_limit_flag(command, "max_relative_error", "output_errors", into(own->gate));
  command.parsed("--max-slowdown", "X", own->max_slowdown, parse_share,
                 "The share of its speed that a model may lose (default: 0.05)");
  command.parsed("--budget", "TIME", own->budget, parse_duration,
                 "How long to time each model (default: 10s)");
  command.toggle("--dry-run", own->dry_run, "Compare, but leave the pin");
  add_file_flags(command, args);
  command.under(kLoading).list(
      "--provider", "NAME",
      [set = into(args.options)](const Words& names) { set("providers", names); },
      "Default: the flavour's own, if it is ready");
  add_reader_flags(command, args);
}

}  // namespace ortune::cli
