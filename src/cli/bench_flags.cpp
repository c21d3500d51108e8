#include "cli/bench_flags.h"

#include "cli/values.h"

namespace ortune::cli {

void add_bench_flags(const Flags& command, BenchArguments& args) {
  BenchOptions& options = args.options;
  command.value(
      "--batch", "SIZES",
      [&options](const std::string& text) { options.batches = parse_sizes("--batch", text); },
      "Items a call: 1,8,32 or FIRST:LAST:STEP");
  command.value(
      "--sweep", "DIM=SIZES",
      [&options](const std::string& text) {
        const std::size_t equals = text.rfind('=');
        options.swept_dimension = text.substr(0, equals);
        options.swept_sizes = parse_sizes("--sweep", text.substr(equals + 1));
      },
      "Try a named dimension at each of these sizes");
  command.list(
      "--vs", "'KEY=VALUE ...'", args.rivals,
      "Also time this change: model, file, provider, runtime, plan, accuracy, goal, rewrite, "
      "threads or streams");
  const Flags load = command.under("Load");
  load.value(
      "--duration", "TIME",
      [&options](const std::string& text) {
        options.duration = parse_duration("--duration", text);
      },
      "For each row (default: 5s)");
  const auto number = [&](const std::string& flag, const auto& take, const char* help) {
    load.value(
        flag, "N",
        [flag, take](const std::string& text) {
          take(parse_positive(flag, text, 1e9, flag != "--rate"));
        },
        help);
  };
  number(
      "--iterations", [&options](double n) { options.iterations = static_cast<std::size_t>(n); },
      "So many calls instead");
  number(
      "--concurrency", [&options](double n) { options.concurrency = static_cast<int>(n); },
      "Threads that make calls (default: 1)");
  number(
      "--rate", [&options](double n) { options.rate = n; },
      "Calls a second, whether or not earlier ones are done");
  const Flags results = command.under("Results");
  results.one_of(
      "--format", {"table", "json", "csv", "markdown"},
      [&args](std::size_t index) { args.format = static_cast<BenchFormat>(index); },
      "Default: table");
  results.value("--baseline", "FILE", args.baseline,
                "Exit with status 3 if slower than this earlier --json");
  results.value(
      "--tolerance", "X",
      [&args](const std::string& text) { args.tolerance = parse_share("--tolerance", text); },
      "By how much (default: 5%)");
}

}  // namespace ortune::cli
