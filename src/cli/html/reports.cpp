#include "cli/html/reports.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/bench_report.h"
#include "cli/html/page.h"

namespace ortune::cli {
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

std::string bench_page(std::string_view model, const BenchReport& report) {
  Page page(fmt::format("ortune bench: {}", model),
            report.task + " on " + machine_text(report.machine));
  Chart speed{"Speed against batch size", "items a call", "items a second",
              "Bars are 95% intervals."};
  Chart latency{"Latency distribution", "milliseconds", "% of calls",
                "The share of calls that took no longer. Dots are medians."};
  speed.log_x = latency.log_x = true;
  DotChart runs{.title = "Speed of each run", .caption = "Items a second. Bars are 95% intervals."};
  Words names;  // An entry has one colour in all charts.
  for (const BenchRow& row : report.rows) {
    if (std::ranges::count(names, row.name) == 0) names.push_back(row.name);
    const auto index = static_cast<std::size_t>(std::ranges::find(names, row.name) - names.begin());
    const Key key{row.name, series_colour(index)};
    const Ratio& rate = row.items_per_second;
    series_with(speed, key)
        .points.push_back({static_cast<double>(row.batch), rate.value, format_number(rate.value),
                           rate.low, rate.high});
    runs.dots.push_back({fmt::format("{}, {}", row.name, row.inputs), rate,
                         fmt::format("{} ({} to {})", format_number(rate.value),
                                     format_number(rate.low), format_number(rate.high)),
                         key});
    // More curves than those of the smallest and the largest size could not be told apart.
    if (row.inputs != report.rows.front().inputs && row.inputs != report.rows.back().inputs) {
      continue;
    }
    std::vector<Point>& curve = latency.series.emplace_back(Series{key}).points;
    for (int percent = 0; percent <= 100; ++percent) {
      curve.push_back({1000 * row.latency(percent), static_cast<double>(percent)});
    }
    curve[50].label = fmt::format("{} ms, {}", format_number(curve[50].x), row.inputs);
  }
  const auto other_batch = [&](const BenchRow& row) { return row.batch != report.rows[0].batch; };
  page.add(speed);
  if (std::ranges::none_of(report.rows, other_batch)) page.add(runs);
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
