#include <algorithm>

#include "cli/common_flags.h"
#include "cli/outputs.h"
#include "cli/platform/terminal.h"
#include "interop/documents.h"

namespace ortune::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;
constexpr int kCheckFailed = 3;

Outcome execute(const Arguments& args, Console& console) {
  ContextOptions options = ContextOptions::from_environment();
  options.offline |= args.offline;
  options.log = [&](LogLevel level, std::string_view text) { console.log(level, text); };
  options.progress = [&](const Progress& progress) { console.progress(progress); };
  cancel_on_interrupt(options.cancel);
  const Context context(std::move(options));
  const Invocation call{.args = args, .context = context, .console = console};
  warn_of_rewrites(call);
  return args.command.run(call);
}

int status_of(Outcome outcome) {
  if (outcome == Outcome::done) return 0;
  return outcome == Outcome::failed ? kFailed : kCheckFailed;
}

int run(const Words& words) {
  // Known before parsing, so that wrong usage is reported as JSON too.
  bool json = std::ranges::count(words, "--json") > 0;
  std::optional<Console> console(Verbosity::normal);
  bool checked = false;
  try {
    const Arguments args = parse_arguments(words);
    json = args.json;
    console.emplace(args.verbosity);
    check_outputs(args, *console);
    checked = true;
    if (args.command.run) return status_of(execute(args, *console));
    console->print(args.help);
    return 0;
  } catch (const std::exception&) {
    const Error error = interop::current_error();
    if (!checked) spare_named_files(words, *console);
    console->report(error, json);
    exit_if_interrupted();
    if (error.code() == ErrorCode::over_limit) return kCheckFailed;
    return error.code() == ErrorCode::invalid_argument ? kWrongUsage : kFailed;
  }
}

}  // namespace
}  // namespace ortune::cli

int main(int argc, char** argv) try {
  return ortune::cli::run({argv + 1, argv + argc});
} catch (...) {
  return ortune::cli::kFailed;  // Not even the error could be reported.
}
