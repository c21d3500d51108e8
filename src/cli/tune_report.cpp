#include "cli/tune_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace ortune::cli {
namespace {

struct Figure {
  const char* key;
  const char* name;
  bool percent = false;

  [[nodiscard]] bool is_loss() const { return std::string_view(key) == "word_error"; }

  [[nodiscard]] std::string text(double value) const {
    return percent ? fmt::format("{:.1f}%", 100 * value) : fmt::format("{:.4f}", value);
  }

  /// Rounded to the safe side.
  [[nodiscard]] std::string bound(double value) const {
    const double steps = percent ? 1e3 : 1e4;
    return is_loss() ? "at most " + text(std::ceil(value * steps) / steps)
                     : "at least " + text(std::floor(value * steps) / steps);
  }
};

/// In order of importance. The first one that a trial has is shown in its row.
constexpr auto kFigures = std::to_array<Figure>({
    {"mean_cosine", "mean cosine"},
    {"spearman", "Spearman"},
    {"top1", "top-1", true},
    {"word_error", "word error", true},
    {"cosine", "worst cosine"},
    {"top10", "top-10 neighbours kept", true},
});

/// Empty if there is none.
std::string bound_text(const Figure& figure, const QualityEvidence& evidence) {
  if (const auto own = evidence.bounds.find(figure.key); own != evidence.bounds.end()) {
    return figure.bound(own->second);
  }
  const auto share = evidence.bounds.find("within_worst");
  if (share == evidence.bounds.end()) return {};
  return Figure{"", "", true}.bound(share->second) + " of inputs are no worse";
}

std::string main_figure(const Trial& trial) {
  for (const Figure& figure : kFigures) {
    if (!trial.quality.contains(figure.key)) continue;
    std::string text = fmt::format("{} {}", figure.name, figure.text(trial.quality.at(figure.key)));
    if (trial.evidence.bounds.contains(figure.key)) {
      text += ", " + bound_text(figure, trial.evidence);
    }
    return text;
  }
  return {};
}

/// Each measure's name, value and bound.
Rows figures_of(const Plan& plan) {
  Rows rows;
  for (const Figure& figure : kFigures) {
    if (!plan.quality.contains(figure.key)) continue;
    rows.push_back(
        {figure.name, figure.text(plan.quality.at(figure.key)), bound_text(figure, plan.evidence)});
  }
  return rows;
}

Words row_of(const Trial& trial, Goal goal) {
  Words row{trial.name, "-", "-", "-", std::string(to_string(trial.verdict))};
  if (const auto rate = trial.items_per_second) {
    row[1] = format_number(goal == Goal::latency ? 1000 / *rate : *rate);
  }
  if (trial.speedup) {
    row[2] = trial.verdict == Verdict::baseline ? "1.00x" : format_ratio(*trial.speedup);
  }
  if (trial.relative_error) row[3] = "error " + format_error(*trial.relative_error);
  if (!trial.quality.empty()) row[3] = main_figure(trial);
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

Rows evidence_rows(const TuneReport& report) {
  Rows rows{{"plan", "held-out inputs", "measure", "on those", "on all, at 95% confidence"}};
  const auto add = [&](const Plan& plan) {
    for (const Words& figure : figures_of(plan)) {
      rows.push_back({std::string(to_string(plan.accuracy)), format_count(plan.evidence.inputs),
                      figure[0], figure[1], figure[2]});
    }
  };
  add(report.plan);
  std::ranges::for_each(report.stricter, add);
  return rows;
}

std::string report_text(const TuneReport& report) {
  const Plan& plan = report.plan;
  std::string text = format_table(trial_rows(report), "lrlll") + '\n';
  text += fmt::format("plan:  {}, {}{} ({}, {})\n", printable(join(plan.providers, " + ")),
                      plan.recipe.rewrites.empty() ? "" : printable(describe(plan.recipe)) + ", ",
                      describe(plan.settings), to_string(plan.accuracy), printable(plan.runtime));
  text += fmt::format("speed: {} plain ONNX Runtime ({})\n", format_ratio(plan.speedup),
                      report.baseline);
  if (plan.evidence.inputs > 0) {
    text += fmt::format("check: on {} held-out inputs, with bounds at 95% confidence\n",
                        format_count(plan.evidence.inputs));
    text += format_table(figures_of(plan), "lrl", "       ");
  }
  for (const Plan& other : report.stricter) {
    text += fmt::format("also:  {} with `--accuracy {}`\n", format_ratio(other.speedup),
                        to_string(other.accuracy));
  }
  if (report.interrupted) text += "note:  Interrupted; this is the best plan so far.\n";
  for (const std::string& note : report.notes) text += fmt::format("note:  {}\n", printable(note));
  return text;
}

}  // namespace ortune::cli
