#include "tune/precision/levels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tasks/list.h"

namespace ortune {
namespace {

bool is_worst_case(const Limit& limit) { return std::string_view(limit.key) == kCosine; }

/// Turns a measure into a loss, of which less is better, and a loss back into the measure.
double flip(std::string_view key, double value) { return key == kWordError ? value : 1 - value; }

/// The loss to allow for in an input that the sample missed. For a share, that input is all wrong.
/// A cosine or a rank could be so far off that no sample would do, so there it is twice the worst
/// seen, and at least the worst cosine allowed, or a move past an eighth of the documents.
double unseen_loss(std::string_view key, std::span<const Loss> losses, const Gate& gate) {
  if (key != kMeanCosine && key != kSpearman) return 1;
  const double least = key == kSpearman ? 6.0 / (8 * 8) : 1 - gate.min_cosine.value_or(0);
  return std::max(least, 2 * std::ranges::max(losses, {}, &Loss::amount).amount);
}

double bound_of(const std::string& key, const Gate& gate, const Assessment& assessment,
                HeldOutCheck on) {
  const std::vector<Loss>& losses = assessment.losses.at(key);
  return upper_bound_of_mean(
      losses, unseen_loss(key, losses, gate), on.risk,
      static_cast<double>(on.inputs) / static_cast<double>(assessment.inputs));
}

/// How many held-out inputs with losses like these would bound them at `allowed`.
std::optional<std::size_t> inputs_to_bound(const std::string& key, double allowed, const Gate& gate,
                                           const Assessment& assessment, double risk) {
  const auto shows = [&](std::size_t inputs) {
    return bound_of(key, gate, assessment, {inputs, risk}) <= allowed;
  };
  std::size_t too_few = 0;
  std::size_t enough = 1'000'000;
  if (!shows(enough)) return std::nullopt;
  while (enough - too_few > 1) {
    const std::size_t middle = std::midpoint(too_few, enough);
    (shows(middle) ? enough : too_few) = middle;
  }
  return enough;
}

/// Rounded to the worse side, so that what misses a limit never reads as meeting it.
std::string figure_of(std::string_view key, double loss) {
  const double rounded = flip(key, std::ceil((loss * 1e4) - 1e-6) / 1e4);
  return key == kWordError ? fmt::format("{:.2f}%", 100 * rounded) : fmt::format("{:.4f}", rounded);
}

std::string beyond(std::string_view key, double limit) {
  return key == kWordError ? fmt::format("over {:g}%", 100 * limit)
                           : fmt::format("under {}", limit);
}

class Checker {
 public:
  Checker(const Standard& standard, const Assessment& assessment, HeldOutCheck on)
      : limits_(standard.limits), gate_(standard.gate), assessment_(assessment), on_(on) {}

  void check_limits() {
    for (const Limit& each : limits_) {
      const std::optional<double> limit = gate_.*each.value;
      if (!limit || is_worst_case(each)) continue;
      check_mean(each, *limit);
    }
    const double least = gate_.min_cosine.value_or(0);
    for (const auto& [key, value] : assessment_.quality) {
      if (key == kCosine && gate_.min_mean_cosine) check_worst("worst cosine", value, least);
      if (!key.starts_with(kOutputCosine)) continue;
      const std::string output = key.substr(kOutputCosine.size());
      check_worst(fmt::format("`{}` has cosine", output), value,
                  limit_for(gate_.output_cosines, output, least));
    }
  }

  void miss(const std::string& text, double tolerable) {
    result.failure += (result.failure.empty() ? "" : "; ") + text;
    result.tolerable = std::min(result.tolerable, tolerable);
  }

  Shortfall result;

 private:
  void check_worst(const std::string& label, double value, double limit) {
    if (value >= limit) return;
    miss(fmt::format("{} {}, {}", label, figure_of(kCosine, 1 - value), beyond(kCosine, limit)),
         (1 - limit) / (1 - value));
  }

  void check_mean(const Limit& of, double limit) {
    const double allowed = flip(of.key, limit);
    const double bound = bound_of(of.key, gate_, assessment_, on_);
    if (bound <= allowed) return;
    const double loss = flip(of.key, assessment_.quality.at(of.key));
    std::string text = fmt::format("{} {}, ", of.label, figure_of(of.key, loss));
    if (loss <= allowed) {
      text += fmt::format("but {} held-out inputs {} its bound at {}, ", on_.inputs,
                          on_.inputs == assessment_.inputs ? "put" : "would put",
                          figure_of(of.key, bound));
    }
    text += beyond(of.key, limit);
    if (const auto enough = inputs_to_bound(of.key, allowed, gate_, assessment_, on_.risk)) {
      text += fmt::format(" (it would take about {})", *enough);
    }
    miss(text, std::pow(allowed / bound, of.steepness));
  }

  std::span<const Limit> limits_;
  const Gate& gate_;
  const Assessment& assessment_;
  HeldOutCheck on_;
};

}  // namespace

Assessment assess_answers(const Task& task, const Results& reference, const Answers& answers,
                          const Measure& measure) {
  Assessment assessment{.inputs = reference.size(),
                        .broken = judge_outputs(reference, answers.batched).failure};
  if (!assessment.broken.empty()) return assessment;
  Measured measured = task.measure(reference, answers.batched);
  assessment.quality = std::move(measured.quality);
  assessment.losses = std::move(measured.losses);
  if (!answers.alone.empty()) assessment.quality[kInvariance] = invariance(answers);
  // It is infinite for labels and texts that differ at all, which a plan cannot record.
  assessment.relative_error = std::min(1.0, judge({}, reference, answers).relative_error);
  if (measure) assessment.objection = measure(reference, answers.batched);
  return assessment;
}

std::vector<Standard> standards_for(std::span<const Limit> limits, Accuracy asked, const Gate& gate,
                                    bool own_measure) {
  Standard loose{Accuracy::fast, gate, limits};
  for (const TaskSpec* task : all_tasks()) {
    for (const Limit& each : task->limits) (loose.gate.*each.value).reset();
  }
  if (own_measure) {
    loose.gate.output_cosines.clear();
    return {{asked, loose.gate}};
  }
  if (limits.empty()) return {};

  Standard close{Accuracy::close, loose.gate, limits};
  close.gate.min_invariance = std::max(gate.min_invariance, Gate().min_invariance);
  for (const Limit& each : limits) {
    const double limit =
        (gate.*each.value).value_or(asked == Accuracy::fast ? each.fast : each.close);
    loose.gate.*each.value = limit;
    close.gate.*each.value =
        flip(each.key, limit) < flip(each.key, each.close) ? limit : each.close;
    for (auto& [output, own] : close.gate.output_cosines) own = std::max(own, each.close);
  }
  if (loose.gate == close.gate) return {close};
  return {close, loose};
}

QualityEvidence evidence_of(const Standard& standard, const Assessment& assessment,
                            HeldOutCheck on) {
  QualityEvidence evidence{.inputs = on.inputs};
  for (const auto& [key, losses] : assessment.losses) {
    evidence.bounds[key] = flip(key, bound_of(key, standard.gate, assessment, on));
  }
  if (assessment.quality.contains(kCosine)) {
    evidence.bounds[kWithinWorst] = share_within_worst(on.inputs, on.risk);
  }
  return evidence;
}

Shortfall check(const Standard& standard, const Assessment& assessment, HeldOutCheck on) {
  if (!assessment.broken.empty()) return {assessment.broken, 0.5};
  Checker checker(standard, assessment, on);
  if (!assessment.objection) {
    checker.check_limits();
  } else if (!assessment.objection->empty()) {
    checker.miss(*assessment.objection, 0.5);
  }
  const auto alone = assessment.quality.find(kInvariance);
  if (alone != assessment.quality.end() && alone->second < standard.gate.min_invariance) {
    checker.miss(describe_variance(alone->second), 0);
  }
  return checker.result;
}

std::optional<std::size_t> inputs_to_show(const Standard& standard, double risk) {
  for (const Limit& each : standard.limits) {
    const std::optional<double> limit = standard.gate.*each.value;
    if (!limit || is_worst_case(each)) continue;
    // No task has more than one such limit.
    return inputs_to_bound(each.key, flip(each.key, *limit), standard.gate,
                           {.losses = {{each.key, {Loss()}}}, .inputs = 1}, risk);
  }
  return 1;
}

}  // namespace ortune
