#include "cli/tune_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "cli/tune_quality.h"
#include "cli/tune_words.h"
#include "cli/wrap.h"

namespace ortune::cli {
namespace {

constexpr std::size_t kReportColumns = 80;
constexpr std::size_t kLabelColumns = 10;

/// Each sentence starts a line, and the first has the label.
std::string labelled_lines(std::string_view label, const Words& sentences) {
  std::string text;
  for (const std::string& sentence : sentences) {
    if (sentence.empty()) continue;
    text += wrap_after(fmt::format("{:{}}", text.empty() ? label : "", kLabelColumns), sentence,
                       kReportColumns);
  }
  return text;
}

/// The interval is not broken: it gets a line of its own if the whole does not fit on one.
std::string headline_lines(std::string_view headline) {
  const std::size_t interval = headline.rfind(" (");
  if (headline.size() <= kReportColumns || interval == std::string_view::npos) {
    return wrap_after("", headline, kReportColumns);
  }
  Words lines = wrap_lines(headline.substr(0, interval), kReportColumns);
  const std::string_view tail = headline.substr(interval);
  if (lines.back().size() + tail.size() <= kReportColumns) {
    lines.back() += tail;
  } else {
    lines.emplace_back(tail.substr(1));
  }
  return join(lines, "\n") + '\n';
}

std::string tuning_summary(const TuneReport& report) {
  const Plan& plan = report.plan;
  std::string text = headline_lines(words::headline(report)) + '\n';
  if (words::differs(plan)) text += labelled_lines("why:", {words::gains(report.gains)});
  text += labelled_lines("against:", {words::careful(report), words::plain(report)});
  text += labelled_lines("plan:", words::plan(plan));
  text += labelled_lines("speed:", {words::speed(report)});
  text += labelled_lines("inputs:", {report.inputs});
  text += labelled_lines("accuracy:", {words::check(report)});
  text += format_table(quality_rows(plan), "lrl", std::string(kLabelColumns + 2, ' '));
  const auto each_labelled = [&](std::string_view label, const Words& sentences) {
    for (const std::string& sentence : sentences) text += labelled_lines(label, {sentence});
  };
  each_labelled("also:", words::stricter(report));
  each_labelled("unused:", report.unused);
  each_labelled("changed:", {report.changed_results});
  each_labelled("budget:", {words::short_budget(report)});
  each_labelled("note:", words::notes(report));
  return text;
}

/// Whether it lost on speed alone, or was never timed.
bool is_also_ran(const Trial& trial) {
  return !trial.careful && (trial.verdict == Verdict::no_gain || trial.verdict == Verdict::slower ||
                            trial.verdict == Verdict::unfinished);
}

std::string candidate_table(const TuneReport& report, const std::vector<const Trial*>& trials) {
  Rows rows{trial_headings(report)};
  for (const Trial* trial : trials) rows.push_back(trial_cells(*trial, report.plan.goal));
  std::array<std::size_t, 4> widths{};
  for (const Words& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      widths[i] = std::max(widths[i], display_width(printable(row[i])));
    }
  }
  const std::size_t others = widths[1] + widths[2] + widths[3] + 6;
  widths[0] = std::min(widths[0], kReportColumns - std::min(others, kReportColumns));

  std::string text;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const Words& row = rows[index];
    Words lines = wrap_lines(row[0], widths[0], 2);
    lines[0].append(widths[0] - std::min(widths[0], display_width(lines[0])), ' ');
    lines[0] += fmt::format("  {:>{}}  {:{}}  {}", row[1], widths[1], row[2], widths[2], row[3]);
    text += join(lines, "\n") + '\n';
    if (index == 0) continue;
    // A rejection's detail quotes the figure that failed.
    const Trial& trial = *trials[index - 1];
    const std::string detail = trial.detail.empty() ? main_quality(trial) : trial.detail;
    if (!detail.empty()) text += wrap_after("    - ", detail, kReportColumns);
  }
  return text;
}

std::string folded_candidates(const std::vector<const Trial*>& trials) {
  if (trials.empty()) return {};
  const auto unfinished = std::ranges::count(trials, Verdict::unfinished, &Trial::verdict);
  return wrap_after("",
                    fmt::format("Not shown: {} of settings{}. `--verbose` lists all.",
                                format_count(trials.size(), "more variation"),
                                unfinished == 0 ? "" : fmt::format(" ({} unfinished)", unfinished)),
                    kReportColumns);
}

}  // namespace

Words trial_cells(const Trial& trial, Goal goal) {
  Words row{words::spelt_out(trial.name), "-", "-", words::verdict(trial)};
  if (const double rate = trial.items_per_second.value_or(0); rate > 0) {
    row[1] = format_number(goal == Goal::latency ? 1000 / rate : rate);
  }
  if (trial.over_careful) row[2] = trial.careful ? "1.00x" : format_ratio(*trial.over_careful);
  return row;
}

Words trial_headings(const TuneReport& report) {
  return {"candidate", report.plan.goal == Goal::latency ? "mean ms" : report.items + "/s",
          "vs with care (95%)", "verdict"};
}

std::vector<const Trial*> best_of_each_kind(const TuneReport& report) {
  const auto kind = [](const Trial& each) {
    return std::tie(each.runtime, each.providers, each.module_providers, each.rewrites);
  };
  const auto rank = [](const Trial& each) {
    return std::pair(each.verdict == Verdict::chosen, each.items_per_second.value_or(0));
  };
  std::vector<const Trial*> best;
  for (const Trial& trial : report.trials) {
    const auto rival =
        std::ranges::find_if(best, [&](const Trial* each) { return kind(*each) == kind(trial); });
    if (rival == best.end()) {
      best.push_back(&trial);
    } else if (rank(trial) > rank(**rival)) {
      *rival = &trial;
    }
  }
  return best;
}

std::string report_text(const TuneReport& report, bool every_trial) {
  const std::vector<const Trial*> best = best_of_each_kind(report);
  std::vector<const Trial*> shown;
  std::vector<const Trial*> folded;
  for (const Trial& trial : report.trials) {
    const bool tells = every_trial || !is_also_ran(trial) || std::ranges::count(best, &trial) > 0;
    (tells ? shown : folded).push_back(&trial);
  }
  return tuning_summary(report) + '\n' + candidate_table(report, shown) + folded_candidates(folded);
}

}  // namespace ortune::cli
