#include "ortune/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "cli/bench_report.h"
#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/html/reports.h"
#include "cli/inputs.h"
#include "cli/outputs.h"
#include "cli/text.h"
#include "cli/values.h"
#include "workflows/by_name.h"

namespace ortune::cli {
namespace {

struct BenchFlags {
  BenchOptions options;
  Words changes;  ///< The values of `--vs`.
  BenchFormat format = BenchFormat::table;
  std::string baseline;
  double tolerance = 0.05;
  std::optional<std::chrono::duration<double>> max_p95;
};

BenchEntry bench_entry(const Invocation& call, std::string name) {
  const Model model = open_model(call);
  return {std::move(name), model, session_options(call, model)};
}

/// The keys of `--vs` are flags, so the parser of those reads their values.
Arguments changed_by(const std::string& change, Arguments args) {
  Words words;
  std::istringstream parts(change);
  for (std::string part; parts >> part;) {
    const std::string key = part.substr(0, part.find('='));
    const Words known{"model",    "file", "provider", "runtime", "plan",
                      "accuracy", "goal", "rewrite",  "threads", "streams"};
    if (key == part || std::ranges::count(known, key) == 0) {
      throw Error(ErrorCode::invalid_argument, "`--vs` is not valid",
                  fmt::format("it has `{}`", part),
                  "write `KEY=VALUE`, with a key that `ortune bench --help` lists");
    }
    if (key == "model" || key == "file") args.model_options = {};
    if (key == "model") {
      args.model = part.substr(key.size() + 1);
    } else {
      words.push_back("--" + part);
    }
  }
  parse(words, "", [&](const Flags& flags) {
    add_file_flags(flags, args);
    add_session_flags(flags, args);
  });
  return args;
}

struct BaselineRow {
  std::string name;
  std::string inputs;
  Ratio speed;
};

std::vector<BaselineRow> read_baseline(const std::string& path) {
  std::vector<BaselineRow> rows;
  if (path.empty()) return rows;
  const std::string text = load_text(path);
  try {
    const auto document = nlohmann::json::parse(text);
    for (const auto& row : document.at("rows")) {
      const auto& speed = row.at("items_per_second");
      rows.push_back({row.at("name"),
                      row.at("inputs"),
                      {speed.at("value"), speed.at("low"), speed.at("high")}});
    }
  } catch (const std::exception&) {
    rows.clear();
  }
  if (!rows.empty()) return rows;
  throw Error(ErrorCode::invalid_input, fmt::format("`{}` is no baseline", path),
              "it is not JSON with the `rows` of a benchmark",
              "pass a file that `ortune bench --json` wrote");
}

/// A message for each row that exceeds `--max-p95` or is slower than the baseline.
Words misses_of(const BenchReport& report, const BenchFlags& own,
                const std::vector<BaselineRow>& baseline) {
  Words misses;
  bool matched = baseline.empty();
  for (const BenchRow& row : report.rows) {
    const std::string which = fmt::format("`{}` at {}", row.name, row.inputs);
    if (const auto& limit = own.max_p95; limit && row.latency(95) > limit->count()) {
      misses.push_back(fmt::format("{} has a p95 of {} ms, and the limit is {:g}", which,
                                   format_number(1000 * row.latency(95)), 1000 * limit->count()));
    }
    for (const auto& [name, inputs, then] : baseline) {
      if (name != row.name || inputs != row.inputs) continue;
      matched = true;
      const Ratio& now = row.items_per_second;
      if (now.high >= then.low || now.value >= then.value * (1 - own.tolerance)) continue;
      misses.push_back(fmt::format("{} does {} items a second, and the baseline did {}", which,
                                   format_number(now.value), format_number(then.value)));
    }
  }
  if (!matched) misses.emplace_back("no row of the baseline has the name and inputs of one here");
  return misses;
}

void add_result_flags(const Flags& results, BenchFlags& own) {
  results.choice("--format", {"table", "json", "csv", "markdown"}, own.format, "Default: table");
  results.value("--baseline", "FILE", own.baseline,
                "Exit with status 3 if slower than this earlier --json");
  results.parsed("--tolerance", "X", own.tolerance, parse_share, "By how much (default: 5%)");
  results.parsed("--max-p95", "TIME", own.max_p95, parse_duration,
                 "Exit with status 3 if a row's p95 is longer");
}

Outcome bench_command(const Invocation& call, const BenchFlags& own) {
  const Arguments& args = call.args;
  const std::vector<BaselineRow> baseline = read_baseline(own.baseline);
  std::vector entries{bench_entry(call, "base")};
  for (const std::string& change : own.changes) {
    const Arguments changed = changed_by(change, args);
    check_outputs(changed, call.console);
    entries.push_back(
        bench_entry({changed, call.context, call.console}, change.empty() ? "again" : change));
  }
  BenchOptions options = own.options;
  options.profile = !args.report.empty();
  const BenchReport report =
      bench(call.context, entries, read_work(call, entries[0].model), options);

  const Words misses = misses_of(report, own, baseline);
  if (args.json || own.format == BenchFormat::json) {
    call.console.print_json(
        document_about(entries[0].model, document(report), Json{{"missed", misses}}));
  } else {
    call.console.print(bench_text(report, own.format));
    for (const std::string& note : report.notes) call.console.log(LogLevel::info, "note: " + note);
  }
  if (!args.report.empty()) write_text(args.report, bench_page(entries[0].model.name(), report));
  for (const std::string& miss : misses) call.console.log(LogLevel::warning, miss);
  return misses.empty() ? Outcome::done : Outcome::check_failed;
}

}  // namespace

void add_bench(const Flags& program, Arguments& args) {
  const WithFlags own(bench_command);
  const Flags command =
      add_model_command(program, args, {"bench", "Time a model, or several ways to run it", own});
  add_real_inputs_flag(command, args);
  const auto sweep = [own](const std::string& text) {
    const std::size_t equals = text.rfind('=');
    own->options.swept_dimension = text.substr(0, equals);
    own->options.swept_sizes = parse_sizes("--sweep", text.substr(equals + 1));
  };
  command.value("--sweep", "DIM=SIZES", sweep, "Try a named dimension at each of these sizes");
  command.list(
      "--vs", "'KEY=VALUE ...'", own->changes,
      "Also time this change: model, file, provider, runtime, plan, accuracy, goal, rewrite, "
      "threads or streams");
  // These come before the session's flags, so that `--batch` is the benchmark's.
  add_flags(command, schema_of<BenchOptions>(), into(own->options));
  add_result_flags(command.under("Results"), *own);
  add_report_flag(command.under("Results"), args);
  add_session_flags(command, args);
  add_any_task_flags(command, args);
}

}  // namespace ortune::cli
