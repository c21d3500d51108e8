#include "cli/tune_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/documents.h"
#include "cli/text.h"

namespace ortune::cli {
namespace {

std::vector<std::string> row_of(const Trial& trial, Goal goal) {
  std::vector<std::string> row{trial.name, "-", "-", "-", std::string(to_string(trial.verdict))};
  if (const auto rate = trial.items_per_second) {
    row[1] = format_number(goal == Goal::latency ? 1000 / *rate : *rate);
  }
  if (trial.speedup) {
    row[2] = trial.verdict == Verdict::baseline ? "1.00x" : format_ratio(*trial.speedup);
  }
  if (trial.relative_error) row[3] = format_error(*trial.relative_error);
  std::ranges::replace(row[4], '_', ' ');
  if (!trial.detail.empty()) row[4] += ": " + trial.detail;
  return row;
}

}  // namespace

std::string report_text(const TuneReport& report) {
  const Plan& plan = report.plan;
  std::vector<std::vector<std::string>> rows{
      {"candidate", plan.goal == Goal::latency ? "mean ms" : report.items + "/s",
       "vs plain (95% interval)", "error", "verdict"}};
  for (const Trial& trial : report.trials) rows.push_back(row_of(trial, plan.goal));

  std::string text = format_table(rows, "lrlrl") + '\n';
  text += fmt::format("plan:  {}, {} ({}, {})\n",
                      printable(fmt::to_string(fmt::join(plan.providers, " + "))),
                      describe(plan.settings), to_string(plan.accuracy), printable(plan.runtime));
  text += fmt::format("speed: {} plain ONNX Runtime ({})\n", format_ratio(plan.speedup),
                      report.baseline);
  if (report.interrupted) text += "note:  Interrupted; this is the best plan so far.\n";
  for (const std::string& note : report.notes) text += fmt::format("note:  {}\n", printable(note));
  return text;
}

Json report_document(const TuneReport& report) {
  Json trials = Json::array();
  for (const Trial& trial : report.trials) {
    trials.push_back({{"name", trial.name},
                      {"verdict", to_string(trial.verdict)},
                      {"detail", or_null(trial.detail)},
                      {"items_per_second", or_null(trial.items_per_second)},
                      {"speedup", document(trial.speedup)},
                      {"relative_error", or_null(trial.relative_error)},
                      {"rounds", trial.rounds},
                      {"runtime", trial.runtime},
                      {"providers", trial.providers},
                      {"settings", document(trial.settings)}});
  }
  return {{"plan", document(report.plan)},
          {"saved_to", or_null(report.saved_to.string())},
          {"items", report.items},
          {"baseline", report.baseline},
          {"trials", trials},
          {"notes", report.notes},
          {"worth_installing", or_null(report.worth_installing)},
          {"seconds", report.seconds},
          {"compile_seconds", report.compile_seconds},
          {"interrupted", report.interrupted}};
}

}  // namespace ortune::cli
