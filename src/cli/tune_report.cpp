#include "cli/tune_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/text.h"

namespace ortune::cli {
namespace {

/// The measures that the gate goes by; for the plan, also those that only inform.
std::string quality_text(const Quality& quality, bool whole) {
  std::vector<std::string> parts;
  const auto add = [&](const char* key, const char* format, double factor) {
    if (quality.contains(key)) {
      parts.push_back(fmt::format(fmt::runtime(format), factor * quality.at(key)));
    }
  };
  if (quality.contains("mean_cosine")) {
    add("mean_cosine", "mean cosine {:.4f}", 1);
    if (whole) add("cosine", "worst {:.4f}", 1);
  } else {
    add("cosine", "cosine {:.4f}", 1);
  }
  add("spearman", "Spearman {:.4f}", 1);
  add("top1", "top-1 {:.1f}%", 100);
  add("word_error", "word error {:.1f}%", 100);
  if (whole) add("top10", "{:.0f}% of top-10 neighbours kept", 100);
  return fmt::to_string(fmt::join(parts, ", "));
}

std::vector<std::string> row_of(const Trial& trial, Goal goal) {
  std::vector<std::string> row{trial.name, "-", "-", "-", std::string(to_string(trial.verdict))};
  if (const auto rate = trial.items_per_second) {
    row[1] = format_number(goal == Goal::latency ? 1000 / *rate : *rate);
  }
  if (trial.speedup) {
    row[2] = trial.verdict == Verdict::baseline ? "1.00x" : format_ratio(*trial.speedup);
  }
  if (trial.relative_error) row[3] = "error " + format_error(*trial.relative_error);
  if (!trial.quality.empty()) row[3] = quality_text(trial.quality, false);
  std::ranges::replace(row[4], '_', ' ');
  if (!trial.detail.empty()) row[4] += ": " + trial.detail;
  return row;
}

}  // namespace

Rows trial_rows(const TuneReport& report) {
  const Plan& plan = report.plan;
  Rows rows{{"candidate", plan.goal == Goal::latency ? "mean ms" : report.items + "/s",
             "vs plain (95% interval)", "accuracy", "verdict"}};
  for (const Trial& trial : report.trials) rows.push_back(row_of(trial, plan.goal));
  return rows;
}

std::string report_text(const TuneReport& report) {
  const Plan& plan = report.plan;
  std::string text = format_table(trial_rows(report), "lrlll") + '\n';
  text += fmt::format("plan:  {}, {}{} ({}, {})\n",
                      printable(fmt::to_string(fmt::join(plan.providers, " + "))),
                      plan.recipe.rewrites.empty() ? "" : printable(describe(plan.recipe)) + ", ",
                      describe(plan.settings), to_string(plan.accuracy), printable(plan.runtime));
  text += fmt::format("speed: {} plain ONNX Runtime ({})\n", format_ratio(plan.speedup),
                      report.baseline);
  if (!plan.quality.empty()) text += fmt::format("check: {}\n", quality_text(plan.quality, true));
  for (const Plan& other : report.stricter) {
    text += fmt::format("also:  {} with `--accuracy {}`\n", format_ratio(other.speedup),
                        to_string(other.accuracy));
  }
  if (report.interrupted) text += "note:  Interrupted; this is the best plan so far.\n";
  for (const std::string& note : report.notes) text += fmt::format("note:  {}\n", printable(note));
  return text;
}

}  // namespace ortune::cli
