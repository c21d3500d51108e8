#include "cli/plan_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "base/strings.h"
#include "base/utf8.h"
#include "cli/documents.h"
#include "cli/text.h"
#include "tasks/quality.h"

namespace ortune::cli {
namespace {

struct PlanStateNames {
  const char* in_json;
  const char* in_text;
};

const PlanStateNames& names_of_state(PlanState state) {
  static constexpr auto kNames =
      std::to_array<PlanStateNames>({{"in_use", "in use"},
                                     {"spare", "spare"},
                                     {"other_options", "needs other options"},
                                     {"other_machine", "for another machine"},
                                     {"unproven", "accuracy unproven"},
                                     {"corrupt", "corrupt"},
                                     {"newer", "from a newer release"}});
  return kNames.at(static_cast<std::size_t>(state));
}

/// `text` in lines of 80 columns, with `label` in a margin of its own.
std::string beside_label(std::string_view label, std::string_view text) {
  constexpr std::size_t kMargin = 11;
  const std::size_t margin = label.empty() ? 0 : kMargin;
  const std::size_t room = 80 - margin;
  const std::string safe = printable(text);
  std::string lines;
  for (std::string_view rest = safe; !rest.empty(); label = {}) {
    std::size_t end = rest.size() <= room ? rest.size() : rest.rfind(' ', room);
    if (end == std::string_view::npos) {
      end = room;
      while (continues_character(rest[end])) --end;
    }
    lines += fmt::format("{:{}}{}\n", label, margin, rest.substr(0, end));
    rest = trim(rest.substr(end));
  }
  return lines;
}

std::string day_of_tuning(const Plan& plan) {
  using namespace std::chrono;
  const year_month_day day(
      floor<days>(system_clock::time_point(std::chrono::milliseconds(plan.tuned_at_ms))));
  return fmt::format("{}-{:02}-{:02}", static_cast<int>(day.year()),
                     static_cast<unsigned>(day.month()), static_cast<unsigned>(day.day()));
}

std::string model_title(const SavedPlan& saved) {
  return saved.model_name.empty() ? "the model with the hash " + saved.model_digest
                                  : saved.model_name;
}

std::string planned_speed(const Plan& plan) {
  const auto against = [](const Ratio& ratio, const char* baseline) {
    const bool unclear = ratio.low <= 1 && ratio.high >= 1;
    return fmt::format("{} the speed of {}{}", format_ratio(ratio), baseline,
                       unclear ? ", which is no measurable gain" : "");
  };
  Words parts;
  if (plan.over_careful) {
    parts.push_back(against(*plan.over_careful, "ONNX Runtime set up with care"));
  }
  // Exactly 1 stands for a baseline that was not timed.
  if (plan.speedup.low != 1 || plan.speedup.high != 1) {
    parts.push_back(against(plan.speedup, "ONNX Runtime with its defaults"));
  }
  return parts.empty() ? "not compared with ONNX Runtime" : join(parts, "; ");
}

std::string planned_measure(const Plan& plan, const std::string& key, double value) {
  static const std::map<std::string, std::string> kLabels{
      {kMeanCosine, "mean cosine"},
      {kCosine, "worst cosine"},
      {kTop10, "neighbours kept"},
      {kSpearman, "rank correlation"},
      {kTop1, "same top class"},
      {kWordError, "word error"},
      {kInvariance, "cosine alone and in a batch"}};
  std::string text = fmt::format("{} {:.4g}", kLabels.contains(key) ? kLabels.at(key) : key, value);
  if (const auto bound = plan.evidence.bounds.find(key); bound != plan.evidence.bounds.end()) {
    text += fmt::format(" (no worse than {:.4g}, at 95% confidence)", bound->second);
  }
  return text;
}

std::string planned_accuracy(const Plan& plan) {
  if (plan.quality.empty()) {
    return fmt::format("{}: the outputs differ from the original model's by {} (relative error {})",
                       to_string(plan.accuracy),
                       plan.accuracy == Accuracy::exact ? "rounding at most" : "more than rounding",
                       format_error(plan.relative_error));
  }
  Words measures;
  for (const auto& [key, value] : plan.quality) {
    measures.push_back(planned_measure(plan, key, value));
  }
  const std::size_t inputs = plan.evidence.inputs;
  return fmt::format(
      "{}: the answers differ a little from the original model's. {}: {}", to_string(plan.accuracy),
      inputs > 0 ? "On " + format_count(inputs, "held-out input") : "Measured", join(measures));
}

std::string planned_target(const Plan& plan) {
  std::string text = join(plan.providers, " + ");
  for (const auto& [role, providers] : plan.module_providers) {
    text += fmt::format(", with the {} on {}", role, join(providers, " + "));
  }
  return fmt::format("{}, in the runtime {}", text, plan.runtime);
}

std::string planned_options(const Plan& plan) {
  constexpr std::size_t kDigestDigits = 32;
  Words options;
  for (const auto& [key, value] : plan.task_options) {
    // Hashes of the model's own files mean nothing to a reader.
    if (!is_hex(value.substr(0, kDigestDigits), kDigestDigits)) {
      options.push_back(fmt::format("{}={}", key, value));
    }
  }
  return join(options);
}

}  // namespace

Json saved_plan_document(const SavedPlan& saved) {
  return Object()
      .or_null("id", saved.id)
      .add("path", saved.file)
      .or_null("model_name", saved.model_name)
      .ORTUNE_ADD(saved, model_digest, bundled)
      .add("state", std::string(names_of_state(saved.state).in_json))
      .or_null("reason", saved.reason)
      .add("plan", saved.plan);
}

std::string saved_plans_table(const std::vector<SavedPlan>& plans) {
  std::string text;
  for (auto each = plans.begin(); each != plans.end();) {
    const SavedPlan& first = *each;
    Rows rows;
    for (; each != plans.end() && each->model_digest == first.model_digest; ++each) {
      Words& row = rows.emplace_back(Words{each->id, "", "", "", ""});
      if (const std::optional<Plan>& plan = each->plan) {
        row = {each->id, plan->task, std::string(to_string(plan->goal)),
               std::string(to_string(plan->accuracy)), day_of_tuning(*plan)};
      }
      row.emplace_back(names_of_state(each->state).in_text);
    }
    text += beside_label("", model_title(first)) + format_table(rows, "llllll", "  ");
  }
  return text;
}

std::string saved_plan_description(const SavedPlan& saved) {
  std::string text = beside_label("plan", saved.id + (saved.bundled ? ", in the bundle" : ""));
  text += beside_label("model", model_title(saved));
  text += beside_label(
      "state",
      fmt::format("{}: {}", names_of_state(saved.state).in_text,
                  saved.reason.empty() ? "commands that run this task with these options take it"
                                       : saved.reason));
  if (!saved.plan) return text;
  const Plan& plan = *saved.plan;
  const Machine& machine = plan.machine;
  const Rows rows{
      {"task", fmt::format("{}, tuned for {}", plan.task, to_string(plan.goal))},
      {"options", planned_options(plan)},
      {"speed", planned_speed(plan)},
      {"accuracy", planned_accuracy(plan)},
      {"runs on", planned_target(plan)},
      {"graph", plan.recipe.rewrites.empty() ? "unchanged" : "rewritten: " + describe(plan.recipe)},
      {"settings", describe(plan.settings)},
      {"tuned", fmt::format("{}, on {} of {} ({})", day_of_tuning(plan),
                            counted(machine.cores, "core"), machine.cpu, machine.platform)},
      {"device", plan.device}};
  for (const Words& row : rows) text += beside_label(row[0], row[1]);
  return text;
}

}  // namespace ortune::cli
