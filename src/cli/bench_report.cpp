#include "cli/bench_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace ortune::cli {
namespace {

constexpr std::array kPercents{50, 90, 95, 99};
constexpr std::array kSteps{"preprocessing", "inference", "postprocessing", "compute", "copies"};

std::string in_ms(double seconds) { return format_number(seconds * 1000); }

std::string verdict_of(const BenchRow& row) {
  std::string text;
  if (row.speedup) {
    text = fmt::format("{} {}", format_ratio(*row.speedup), to_string(row.difference));
  }
  if (row.noisy) text += text.empty() ? "noisy" : "; noisy";
  return text;
}

/// Quotes a CSV cell, and escapes text that a spreadsheet would run as a formula.
std::string csv_text(std::string_view text) {
  std::string cell = text.find_first_of("=+-@ ") == 0 ? "\"'" : "\"";
  for (const char c : printable(text)) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string as_csv(const BenchReport& report) {
  std::string text = fmt::format(
      "name,batch,inputs,cold_load_ms,cached_load_ms,first_run_ms,p{}_ms,items_per_second,low,high,"
      "cpu_ms,peak_bytes,{}_ms,speedup,difference,noisy\n",
      fmt::join(kPercents, "_ms,p"), fmt::join(kSteps, "_ms,"));
  const auto number = [&](double value) { text += fmt::format(",{:.6g}", value); };
  for (const BenchRow& row : report.rows) {
    text += fmt::format("{},{},{}", csv_text(row.name), row.batch, csv_text(row.inputs));
    for (const double seconds : {row.cold_load, row.cached_load, row.first_run}) {
      number(1000 * seconds);
    }
    for (const int percent : kPercents) number(1000 * row.latency(percent));
    const Ratio& rate = row.items_per_second;
    for (const double value : {rate.value, rate.low, rate.high, 1000 * row.cpu_seconds}) {
      number(value);
    }
    text += fmt::format(",{}", row.peak_bytes);
    for (const char* step : kSteps) {
      number(row.steps.contains(step) ? 1000 * row.steps.at(step) : 0);
    }
    text += row.speedup ? fmt::format(",{:.6g},{}", row.speedup.value_or(Ratio{}).value,
                                      to_string(row.difference))
                        : ",,";
    text += row.noisy ? ",true\n" : ",false\n";
  }
  return text;
}

std::string as_markdown(const Rows& rows) {
  std::string text;
  for (const auto& row : rows) {
    for (const std::string& cell : row) {
      text += "| ";
      for (const char c : printable(cell)) {
        if (std::string_view("\\`*_[]<>|&~!$").find(c) != std::string_view::npos) text += '\\';
        text += c;
      }
      text += ' ';
    }
    text += "|\n";
    if (&row == rows.data()) {
      text += fmt::format("|{}|\n", fmt::join(Words(row.size(), "---"), "|"));
    }
  }
  return text;
}

}  // namespace

Rows speed_rows(const BenchReport& report) {
  Rows rows{{"run", "inputs", "p50 ms", "p90", "p95", "p99", "items/s", "95% interval", "verdict"}};
  for (const BenchRow& row : report.rows) {
    auto& cells = rows.emplace_back(Words{row.name, row.inputs});
    for (const int percent : kPercents) cells.push_back(in_ms(row.latency(percent)));
    const Ratio& rate = row.items_per_second;
    cells.insert(cells.end(),
                 {format_number(rate.value),
                  format_number(rate.low) + " to " + format_number(rate.high), verdict_of(row)});
  }
  return rows;
}

Rows cost_rows(const BenchReport& report) {
  Words steps(kSteps.begin(), kSteps.end());
  std::erase_if(steps, [&](const std::string& step) {
    return std::ranges::none_of(report.rows,
                                [&](const BenchRow& row) { return row.steps.contains(step); });
  });
  Rows rows{{"run", "inputs", "cold load ms", "cached", "first run", "CPU"}};
  rows[0].insert(rows[0].end(), steps.begin(), steps.end());
  rows[0].emplace_back("memory");
  for (const BenchRow& row : report.rows) {
    auto& cells =
        rows.emplace_back(Words{row.name, row.inputs, in_ms(row.cold_load), in_ms(row.cached_load),
                                in_ms(row.first_run), in_ms(row.cpu_seconds)});
    for (const std::string& step : steps) {
      cells.push_back(row.steps.contains(step) ? in_ms(row.steps.at(step)) : "-");
    }
    cells.push_back(format_bytes(row.peak_bytes));
  }
  return rows;
}

std::string bench_text(const BenchReport& report, BenchFormat format) {
  if (format == BenchFormat::csv) return as_csv(report);
  const Rows speeds = speed_rows(report);
  const Rows costs = cost_rows(report);
  if (format == BenchFormat::markdown) return as_markdown(speeds) + '\n' + as_markdown(costs);
  Rows setups;
  for (const BenchRow& row : report.rows) {
    if (row.inputs != report.rows[0].inputs) continue;
    setups.push_back({row.name + ":", fmt::format("{}, {}{} ({})", fmt::join(row.providers, " + "),
                                                  row.rewrites.empty() ? "" : row.rewrites + ", ",
                                                  describe(row.settings), row.runtime)});
  }
  return fmt::format("{}\n{}\n{}", format_table(speeds, "llrrrrrll"),
                     format_table(costs, "ll" + std::string(costs[0].size() - 2, 'r')),
                     format_table(setups, "ll"));
}

}  // namespace ortune::cli
