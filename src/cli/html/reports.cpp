#include "cli/html/reports.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/bench_report.h"
#include "cli/html/page.h"
#include "cli/tune_report.h"

namespace ortune::cli {
namespace {

Series& series_named(Chart& chart, const std::string& name) {
  const auto found = std::ranges::find(chart.series, name, &Series::name);
  return found == chart.series.end() ? chart.series.emplace_back(Series{name}) : *found;
}

std::string machine_text(const Machine& machine) {
  return fmt::format("{} cores of {} ({})", machine.cores, machine.cpu, machine.platform);
}

void add_placement(Page& page, const Placement& placement, const std::string& whose) {
  constexpr std::size_t kMostOperators = 8;
  const auto bar = [](std::string label, double share, double seconds) {
    return Bar{std::move(label), share, fmt::format("{} ms", format_number(1000 * seconds))};
  };
  std::vector<Bar> bars;
  bars.reserve(placement.providers.size() + kMostOperators);
  for (const ProviderShare& each : placement.providers) {
    bars.push_back(bar("all on " + each.provider, each.share, each.seconds));
  }
  for (const NodeGroup& group :
       std::span(placement.operators).first(std::min(kMostOperators, placement.operators.size()))) {
    bars.push_back(bar(fmt::format("{} ×{}, {}", group.op, group.nodes.size(), group.provider),
                       group.share, group.seconds));
  }
  page.add("Time by provider and operator" + whose, bars);
}

/// What the gate limits, as a loss: the smaller the better.
struct Loss {
  std::string key;
  std::string title;
  double limit;
};

Loss loss_of(const TuneReport& report) {
  const auto has = [&](const char* key) {
    return std::ranges::any_of(report.trials,
                               [&](const Trial& each) { return each.quality.contains(key); });
  };
  const Gate& gate = report.lossy_gate;
  if (has("word_error")) return {"word_error", "word error", gate.max_word_error.value_or(0)};
  if (has("top1")) return {"top1", "share with another top-1", 1 - gate.min_top1.value_or(1)};
  if (has("spearman")) return {"spearman", "1 − Spearman", 1 - gate.min_spearman.value_or(1)};
  if (has("mean_cosine")) {
    return {"mean_cosine", "1 − mean cosine", 1 - gate.min_mean_cosine.value_or(1)};
  }
  if (has("cosine")) return {"cosine", "1 − cosine", 1 - gate.min_cosine.value_or(1)};
  return {"", "relative error", report.plan.gate.max_relative_error};
}

Chart accuracy_chart(const TuneReport& report) {
  const Loss loss = loss_of(report);
  Chart chart{.title = "Speed against accuracy",
              .x_title = loss.title,
              .y_title = "times plain ONNX Runtime",
              .series = {{"chosen"}, {"others"}},
              .joined = false,
              .limit = Point{.x = loss.limit, .label = "gate"}};
  for (const Trial& trial : report.trials) {
    double x = loss.key.empty() ? trial.relative_error.value_or(0) : 0;
    if (trial.quality.contains(loss.key)) {
      x = loss.key == "word_error" ? trial.quality.at(loss.key) : 1 - trial.quality.at(loss.key);
    } else if (!loss.key.empty() && !trial.relative_error) {
      continue;
    }
    const bool rejected = trial.verdict == Verdict::inaccurate;
    if (!trial.speedup && !rejected) continue;
    const char* kind = trial.verdict == Verdict::chosen ? "chosen" : "others";
    series_named(chart, trial.speedup ? kind : "rejected, and so not timed")
        .points.push_back({x, trial.speedup ? trial.speedup->value : 0, trial.name});
  }
  return chart;
}

Chart batch_chart(const TuneReport& report) {
  const bool tokens = report.plan.settings.batch_tokens > 0;
  Chart chart{.title = "Speed against batch size",
              .x_title = tokens ? "tokens a batch" : "inputs a batch",
              .y_title = report.items + " a second",
              .joined = false,
              .log_x = true};
  for (const Trial& trial : report.trials) {
    const int size = tokens ? trial.settings.batch_tokens : trial.settings.batch;
    if (size == 0 || !trial.items_per_second) continue;
    series_named(chart, trial.rewrites.empty() ? "as given" : trial.rewrites)
        .points.push_back({static_cast<double>(size), *trial.items_per_second, trial.name});
  }
  return chart;
}

}  // namespace

std::string bench_page(const Model& model, const BenchReport& report) {
  Page page("ortune bench: " + model.name(), report.task + " on " + machine_text(report.machine));
  Chart speed{"Speed against batch size", "items a call", "items a second"};
  Chart latency{"Latency distribution", "milliseconds", "% of calls"};
  speed.log_x = latency.log_x = true;
  for (const BenchRow& row : report.rows) {
    const std::string name = fmt::format("{}, {}", row.name, row.inputs);
    series_named(speed, row.name)
        .points.push_back({static_cast<double>(row.batch), row.items_per_second.value, name});
    // More curves than those of the smallest and the largest size could not be told apart.
    if (row.inputs != report.rows.front().inputs && row.inputs != report.rows.back().inputs) {
      continue;
    }
    for (int percent = 0; percent <= 100; ++percent) {
      series_named(latency, name)
          .points.push_back({1000 * row.latency(percent), static_cast<double>(percent)});
    }
  }
  page.add(speed);
  page.add(latency);
  for (const BenchRow& row : report.rows) {
    if (!row.placement || row.inputs != report.rows.back().inputs) continue;
    add_placement(page, *row.placement, ": " + row.name);
  }
  page.add("Speed", speed_rows(report));
  page.add("Costs", cost_rows(report));
  page.add_notes(report.notes);
  return page.html();
}

std::string tune_page(const Model& model, const TuneReport& report,
                      const std::optional<Placement>& placement) {
  const Plan& plan = report.plan;
  Page page("ortune tune: " + model.name(),
            fmt::format("{} plain ONNX Runtime at {}, on {}", format_ratio(plan.speedup),
                        to_string(plan.accuracy), machine_text(plan.machine)));
  if (const Rows rows = evidence_rows(report); rows.size() > 1) page.add("Accuracy", rows);
  page.add(accuracy_chart(report));
  page.add(batch_chart(report));
  if (placement) add_placement(page, *placement, "");
  page.add("Candidates", trial_rows(report));
  page.add_notes(report.notes);
  return page.html();
}

std::string explain_page(const Model& model, const Placement& placement) {
  Page page("ortune explain: " + model.name(),
            fmt::format("{} ({}); {}", fmt::join(placement.configuration.providers, " + "),
                        placement.configuration.runtime, placement.inputs));
  add_placement(page, placement, "");
  const auto add_groups = [&](const char* title, const std::vector<NodeGroup>& groups) {
    Rows rows{{"operator", "provider", "ms", "reason", "remedy", "nodes"}};
    for (const NodeGroup& each : groups) {
      rows.push_back({each.op, each.provider, format_number(1000 * each.seconds), each.reason,
                      each.remedy, join(each.nodes)});
    }
    if (!groups.empty()) page.add(title, rows);
  };
  add_groups("Left on the CPU", placement.left_on_cpu);
  add_groups("Copies between devices", placement.copies);
  add_groups("Operators", placement.operators);
  page.add_notes(placement.notes);
  return page.html();
}

std::string status_page(const std::vector<server::ModelStatus>& models) {
  Page page("ortune serve", "/metrics has more numbers, and /openapi.json lists the routes");
  Rows plans{{"model", "task", "runs on", "plan", "settings"}};
  Rows loads{{"model", "requests", "p50 ms", "p95 ms", "p99 ms", "mean batch", "waiting"}};
  for (const server::ModelStatus& each : models) {
    plans.push_back({each.name, each.task, "loading"});
    if (!each.ready) continue;
    const Configuration& used = each.configuration;
    plans.back().back() = fmt::format("{} ({})", fmt::join(used.providers, " + "), used.runtime);
    if (each.failed) plans.back().back() += ", failing";
    plans.back().push_back(fmt::format("{} {}", used.plan ? to_string(used.plan->accuracy) : "none",
                                       describe(used.recipe)));
    plans.back().push_back(describe(used.settings));
    Words& load = loads.emplace_back(Words{each.name, format_count(each.work.requests)});
    for (const std::size_t percent : {50, 95, 99}) {
      load.push_back(
          each.latencies.empty()
              ? "-"
              : format_number(1000 * each.latencies[each.latencies.size() * percent / 100]));
    }
    load.push_back(
        format_number(static_cast<double>(each.work.rows) /
                      static_cast<double>(std::max<std::uint64_t>(1, each.work.batches))));
    load.push_back(format_count(each.work.waiting_rows));
  }
  page.add("Models", plans);
  page.add("Latency of the latest requests", loads);
  for (const server::ModelStatus& each : models) {
    if (each.placement) add_placement(page, *each.placement, ": " + each.name);
  }
  return page.html();
}

}  // namespace ortune::cli
