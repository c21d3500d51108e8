#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "cli/html/page.h"
#include "cli/html/reports.h"
#include "cli/tune_quality.h"
#include "cli/tune_report.h"
#include "cli/tune_words.h"

namespace ortune::cli {
namespace {

constexpr const char* kTimesCareful = "times the speed with care";

/// What a candidate's colour says, in every chart of the page.
Key role_of(const Trial& trial) {
  if (trial.verdict == Verdict::chosen) return {"the plan", series_colour(0)};
  if (trial.careful) return {std::string(words::kCareful), series_colour(2)};
  if (trial.verdict == Verdict::baseline) return {"plain ONNX Runtime", series_colour(4)};
  if (trial.verdict == Verdict::inaccurate || trial.verdict == Verdict::over_limit) {
    return {"rejected", series_colour(1)};
  }
  return {"other candidates", "#8d99a8"};
}

void add_candidate(Chart& chart, const Trial& trial, double x, std::string label) {
  const Ratio speed = trial.over_careful.value_or(Ratio{0, 0, 0});
  series_with(chart, role_of(trial))
      .points.push_back({x, speed.value, std::move(label), speed.low, speed.high});
}

/// What the accuracy check limits, as a loss: the smaller the better.
struct Loss {
  std::string key;
  std::string title;
  std::optional<double> limit;  ///< On the measure itself.
  bool from_one = true;         ///< The measure is 1 at best.

  [[nodiscard]] double of(double measure) const {
    return std::max(0.0, from_one ? 1 - measure : measure);
  }
};

std::optional<Loss> loss_of(const TuneReport& report) {
  const Gate& gate = report.lossy_gate;
  for (const Loss& loss : {
           Loss{"accuracy_loss", "share of accuracy lost", gate.max_accuracy_loss, false},
           Loss{"word_error", "share of words changed", gate.max_word_error, false},
           Loss{"top1", "share with another top class", gate.min_top1},
           Loss{"same_boxes", "share of boxes changed", gate.min_same_boxes},
           Loss{"spearman", "1 − rank correlation", gate.min_spearman},
           Loss{"mean_cosine", "1 − mean cosine", gate.min_mean_cosine},
           Loss{"cosine", "1 − worst cosine", gate.min_cosine},
       }) {
    const auto has = [&](const Trial& each) { return each.quality.contains(loss.key); };
    if (std::ranges::any_of(report.trials, has)) return loss;
  }
  return std::nullopt;
}

/// Empty unless a precision was lowered, since the rest differ only by rounding.
Chart accuracy_chart(const TuneReport& report) {
  const std::optional<Loss> loss = loss_of(report);
  if (!loss || !report.plan.over_careful) return {};
  Chart chart{.title = "Speed against accuracy",
              .x_title = loss->title + " (less is better)",
              .y_title = kTimesCareful,
              .caption = "Each version of the model at its best. Bars are 95% intervals.",
              .joined = false};
  if (loss->limit) chart.limit = Point{.x = loss->of(*loss->limit), .label = "limit"};
  const std::vector<const Trial*> best = best_of_each_kind(report);
  for (const Trial& trial : report.trials) {
    if (!trial.careful && std::ranges::count(best, &trial) == 0) continue;
    // Settings do not change accuracy, so a variation may rely on its original's figures.
    const auto measured = std::ranges::find_if(report.trials, [&](const Trial& each) {
      return each.quality.contains(loss->key) &&
             (trial.quality.contains(loss->key)
                  ? &each == &trial
                  : each.rewrites == trial.rewrites && each.providers == trial.providers);
    });
    const bool known = measured != report.trials.end();
    if (!known && (trial.lossy || !trial.over_careful)) continue;
    const std::string name =
        trial.careful ? "with care" : words::spelt_out(trial.name.substr(0, trial.name.find(';')));
    add_candidate(chart, trial, known ? loss->of(measured->quality.at(loss->key)) : 0,
                  trial.over_careful ? name : "not timed: " + name);
  }
  return chart;
}

/// The largest group of candidates that differ in nothing but the size of their batches.
Chart batch_chart(const TuneReport& report) {
  const bool tokens = report.plan.settings.batch_tokens > 0;
  const auto size = tokens ? &Settings::batch_tokens : &Settings::batch;
  const auto without_size = [&](const Trial& trial) {
    Settings settings = trial.settings;
    settings.*size = 0;
    return std::tuple(trial.runtime, trial.providers, trial.rewrites, settings);
  };
  Chart largest;
  std::size_t most = 0;
  for (const Trial& first : report.trials) {
    Chart chart{
        .title = "Speed against batch size",
        .x_title = tokens ? "tokens a batch" : "inputs a batch",
        .y_title = kTimesCareful,
        .caption = fmt::format("{}, {}: {}. Bars are 95% intervals.", join(first.providers, " + "),
                               first.rewrites.empty() ? "model unchanged" : first.rewrites,
                               words::settings(std::get<Settings>(without_size(first)))),
        .joined = false,
        .log_x = true};
    std::set<int> sizes;
    for (const Trial& trial : report.trials) {
      const int x = trial.settings.*size;
      if (x == 0 || !trial.over_careful || trial.verdict == Verdict::baseline) continue;
      if (without_size(trial) != without_size(first) || !sizes.insert(x).second) continue;
      add_candidate(chart, trial, x, fmt::format("{:.2f}x", trial.over_careful->value));
    }
    if (sizes.size() <= most) continue;
    most = sizes.size();
    largest = std::move(chart);
  }
  return largest;
}

DotChart candidates_chart(const TuneReport& report) {
  DotChart chart{.title = "Speed of every timed candidate",
                 .caption = fmt::format("Times the speed of {}, which is the line at 1. Bars are "
                                        "95% intervals.",
                                        words::kCareful),
                 .line = 1};
  for (const Trial& trial : report.trials) {
    if (!trial.over_careful) continue;
    const Words cells = trial_cells(trial, report.plan.goal);
    chart.dots.push_back({cells[0], *trial.over_careful, cells[2], role_of(trial)});
  }
  std::ranges::stable_sort(chart.dots, std::greater(), [](const Dot& dot) { return dot.x.value; });
  return chart;
}

Rows candidate_rows(const TuneReport& report) {
  Rows rows{trial_headings(report)};
  rows[0].emplace_back("accuracy and details");
  for (const Trial& trial : report.trials) {
    std::string accuracy = main_quality(trial);
    if (accuracy.empty() && trial.relative_error) {
      accuracy = "error " + format_error(*trial.relative_error);
    }
    Words details{accuracy, trial.detail};
    std::erase(details, "");
    rows.emplace_back(trial_cells(trial, report.plan.goal)).push_back(join(details, "; "));
  }
  return rows;
}

Rows accuracy_facts(const TuneReport& report) {
  Rows facts{{"Check", words::check(report)}};
  const auto add_figures = [&](const Plan& plan) {
    for (const Words& row : quality_rows(plan)) {
      facts.push_back(
          {"", fmt::format("{}: {}{}", row[0], row[1], row[2].empty() ? "" : " (" + row[2] + ')')});
    }
  };
  add_figures(report.plan);
  facts.push_back({"Changed", report.changed_results});
  const Words sentences = words::stricter(report);
  for (std::size_t index = 0; index < sentences.size(); ++index) {
    facts.push_back({"Also", sentences[index]});
    add_figures(report.stricter[index]);
  }
  return facts;
}

Rows gain_facts(const TuneReport& report) {
  Rows facts;
  if (words::differs(report.plan)) {
    for (const Gain& gain : report.gains) {
      facts.push_back(
          {fmt::format("{:.2f}x", gain.ratio), fmt::format("from {}", words::source(gain.source))});
    }
  }
  facts.insert(facts.end(), {{"Against", words::careful(report)}, {"", words::plain(report)}});
  return facts;
}

}  // namespace

std::string tune_page(std::string_view model, const TuneReport& report,
                      const std::optional<Placement>& placement) {
  const Plan& plan = report.plan;
  Page page(
      fmt::format("ortune tune: {}", model),
      fmt::format("{} for {}, on {}", plan.task, to_string(plan.goal), machine_text(plan.machine)));
  page.add_headline(words::headline(report));
  const Words parts = words::plan(plan);
  page.add_facts("The plan", {{"Where", parts[0]},
                              {"Model", parts[1]},
                              {"Settings", parts[2]},
                              {"Speed", words::speed(report)},
                              {"Inputs", report.inputs},
                              {"Fingerprint", report.fingerprint},
                              {"Budget", words::short_budget(report)}});
  page.add_facts("Accuracy", accuracy_facts(report));
  page.add_facts("Where the speed comes from", gain_facts(report));
  page.add_list("Speed left unused", report.unused);
  page.add(accuracy_chart(report));
  page.add(batch_chart(report));
  if (placement) add_placement(page, *placement, "");
  page.add(candidates_chart(report));
  page.add("All candidates", candidate_rows(report));
  page.add_notes(words::notes(report));
  return page.html();
}

}  // namespace ortune::cli
