#include "ortune/bench.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "cli/bench_report.h"
#include "cli/commands.h"
#include "cli/documents.h"
#include "cli/html/reports.h"
#include "cli/inputs.h"
#include "cli/outputs.h"
#include "cli/text.h"

namespace ortune::cli {
namespace {

BenchEntry bench_entry(const Invocation& call, std::string name) {
  const Model model = Model::open(call.context, call.args.model, call.args.model_options);
  return {std::move(name), model, session_options(call, model)};
}

void take_flag(const std::string& key, const Arguments& given, Arguments& args) {
  SessionOptions& session = args.session;
  if (key == "model" || key == "file") args.model_options = given.model_options;
  if (key == "provider") session.providers = given.session.providers;
  if (key == "runtime") session.runtime = given.session.runtime;
  if (key == "accuracy") session.accuracy = given.session.accuracy;
  if (key == "goal") session.goal = given.session.goal;
  if (key == "rewrite") session.recipe = given.session.recipe;
  if (key == "threads") session.overrides.threads = given.session.overrides.threads;
  if (key == "streams") session.overrides.streams = given.session.overrides.streams;
  if (key != "plan") return;
  session.plan_file = given.session.plan_file;
  session.use_saved_plan = false;
}

/// The keys of `--vs` are flags, so the parser of those reads their values.
Arguments changed_by(const std::string& change, Arguments args) {
  Words words{"embed", args.model};
  Words keys;
  std::istringstream parts(change);
  for (std::string part; parts >> part;) {
    const std::string& key = keys.emplace_back(part.substr(0, part.find('=')));
    const Words known{"model",    "file", "provider", "runtime", "plan",
                      "accuracy", "goal", "rewrite",  "threads", "streams"};
    if (key == part || std::ranges::count(known, key) == 0) {
      throw Error(ErrorCode::invalid_argument, "`--vs` is not valid",
                  fmt::format("it has `{}`", part),
                  "write `KEY=VALUE`, with a key that `ortune bench --help` lists");
    }
    if (key == "model") {
      words[1] = part.substr(key.size() + 1);
    } else {
      words.push_back("--" + part);
    }
  }
  const Arguments given = parse_arguments(words);
  for (const std::string& key : keys) {
    take_flag(key, given, args);
  }
  args.model = given.model;
  return args;
}

struct Earlier {
  std::string name;
  std::string inputs;
  Ratio speed;
};

std::vector<Earlier> read_baseline(const std::string& path) {
  std::vector<Earlier> rows;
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

/// Why each row that misses a limit does so.
Words misses_of(const BenchReport& report, const Arguments& args,
                const std::vector<Earlier>& baseline) {
  Words misses;
  bool matched = baseline.empty();
  for (const BenchRow& row : report.rows) {
    const std::string which = fmt::format("`{}` at {}", row.name, row.inputs);
    if (const auto& limit = args.tune.max_p95; limit && row.latency(95) > limit->count()) {
      misses.push_back(fmt::format("{} has a p95 of {} ms, and the limit is {:g}", which,
                                   format_number(1000 * row.latency(95)), 1000 * limit->count()));
    }
    for (const auto& [name, inputs, then] : baseline) {
      if (name != row.name || inputs != row.inputs) continue;
      matched = true;
      const Ratio& now = row.items_per_second;
      if (now.high >= then.low || now.value >= then.value * (1 - args.bench.tolerance)) continue;
      misses.push_back(fmt::format("{} does {} items a second, and the baseline did {}", which,
                                   format_number(now.value), format_number(then.value)));
    }
  }
  if (!matched) misses.emplace_back("no row of the baseline has the name and inputs of one here");
  return misses;
}

}  // namespace

Outcome bench_command(const Invocation& call) {
  const Arguments& args = call.args;
  const std::vector<Earlier> baseline = read_baseline(args.bench.baseline);
  std::vector entries{bench_entry(call, "base")};
  for (const std::string& change : args.bench.rivals) {
    const Arguments changed = changed_by(change, args);
    check_outputs(changed, call.console);
    entries.push_back(
        bench_entry({changed, call.context, call.console}, change.empty() ? "again" : change));
  }
  BenchOptions options = args.bench.options;
  options.work = work_of(call, entries[0].model);
  options.profile = !args.report.empty();
  const BenchReport report = bench(call.context, entries, options);

  const Words misses = misses_of(report, args, baseline);
  if (args.json || args.bench.format == BenchFormat::json) {
    Json result{{"model", document(entries[0].model)}};
    result.update(interop::document(report));
    result["missed"] = misses;
    call.console.print_json(result);
  } else {
    call.console.print(bench_text(report, args.bench.format));
    for (const std::string& note : report.notes) call.console.log(LogLevel::info, "note: " + note);
  }
  if (!args.report.empty()) write_text(args.report, bench_page(entries[0].model, report));
  for (const std::string& miss : misses) call.console.log(LogLevel::warning, miss);
  return misses.empty() ? Outcome::done : Outcome::check_failed;
}

}  // namespace ortune::cli
