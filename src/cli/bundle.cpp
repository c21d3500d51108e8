#include "ortune/bundle.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/loading.h"
#include "cli/text.h"
#include "tasks/transcribe/options.h"

namespace ortune::cli {
namespace {

struct BundleFlags {
  BundleOptions options;
  bool verify = false;
};

/// The main graph, or all of a folder or repository that has none.
std::vector<Model> modules_to_bundle(const Invocation& call) {
  const Arguments& args = call.args;
  Words names = args.names;
  if (names.empty()) {
    try {
      return {open_model(call)};
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_argument || !args.model_options.file.empty()) throw;
      names = Model::list_modules(call.context, args.model);
      if (names.size() < 2) throw;
    }
  }
  std::vector<Model> modules;
  modules.reserve(names.size());
  for (const std::string& name : names) {
    modules.push_back(Model::open(call.context, args.model, {args.model_options.file, name}));
  }
  return modules;
}

Outcome check_bundle(const Invocation& call) {
  const std::vector<FileProblem> problems = verify_bundle(call.context, call.args.model);
  std::string text = problems.empty() ? "ok: every file has its hash\n" : "";
  for (const auto& [file, problem] : problems) {
    text += fmt::format("{}: {}\n", printable(file.string()), printable(problem));
  }
  call.print_result({{"ok", problems.empty()}, {"problems", documents(problems)}}, text);
  return problems.empty() ? Outcome::done : Outcome::check_failed;
}

Outcome bundle_command(const Invocation& call, const BundleFlags& own) {
  const Arguments& args = call.args;
  if (own.verify) return check_bundle(call);
  const std::vector<Model> modules = modules_to_bundle(call);
  BundleOptions options = own.options;
  const auto speech = task_values(call, modules.front()).as<TranscribeOptions>();
  options.decoder = speech.decoder;
  options.vad = speech.vad;
  const Bundled bundle = make_bundle(call.context, modules, args.output, options);
  if (bundle.plans.empty() && !options.plan_files) {
    call.console.log(
        LogLevel::warning,
        "the model has no plan, so the bundle runs on defaults; `ortune tune` makes one");
  }
  Rows rows{{"bundle", fmt::format("{} ({})", bundle.path.string(), format_bytes(bundle.bytes))},
            {"modules", join(bundle.modules)}};
  for (const Plan& plan : bundle.plans) {
    rows.push_back({"plan", fmt::format("{}, {}, {}", plan.task, to_string(plan.goal),
                                        to_string(plan.accuracy))});
  }
  for (const RuntimeBuild& build : bundle.runtimes) {
    rows.push_back({"runtime", fmt::format("{} for {}", build.id(), build.platform)});
  }
  call.print_result(document(bundle), format_table(rows, "ll"));
  return Outcome::done;
}

}  // namespace

void add_bundle(const Flags& program, Arguments& args) {
  const WithFlags own(bundle_command);
  const Flags command = add_command(
      program, args,
      {"bundle", "Put a model, its plans and runtimes into one folder", own, OutputPlace::any});
  BundleOptions& options = own->options;
  command.positional("MODEL", args.model, true, kModelHelp);
  command.value("-o,--output", "DIR", args.output, "The folder to make");
  command.value("--file", "NAME", args.model_options.file, "The graph to take, by its file");
  command.list("--module", "NAME", args.names, "A graph to take (default: the main one, else all)");
  add_flags(command, schema_of<TranscribeOptions>(), {"decoder"}, into(args.task.options));
  command.value("--platform", "PLATFORM", options.platform,
                "Such as linux-arm64 (default: this machine's)");
  command.list("--runtime", "RUNTIME", options.runtimes,
               "A runtime or plugin to include (default: the plans', and the usual one)");
  command.toggle("--with-cuda-libs", options.cuda_libraries, "Also include NVIDIA's libraries");
  command.list(
      "--plan", "FILE|none",
      [&options](Words files) {
        std::erase(files, "none");
        options.plan_files.emplace(files.begin(), files.end());
      },
      "A plan to include (default: all that are saved)");
  command.toggle("--verify", own->verify, "Check the files of the bundle that MODEL names");
}

}  // namespace ortune::cli
