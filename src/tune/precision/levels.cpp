#include "tune/precision/levels.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tasks/names.h"

namespace ortune {
namespace {

struct TaskLimit {
  std::string_view task;
  const char* key;
  const char* label;
  std::optional<double> Gate::* value;
  double close;
  double fast;
  /// The loss grows with the squared error to the power of `1 / steepness`.
  double steepness = 1;

  [[nodiscard]] bool is_worst_case() const { return std::string_view(key) == kCosine; }
};

constexpr auto kLevels = std::to_array<TaskLimit>({
    {kEmbedTask, kMeanCosine, "mean cosine", &Gate::min_mean_cosine, 0.997, 0.99},
    {kEmbedTask, kCosine, "worst cosine", &Gate::min_cosine, 0.99, 0.97},
    {kRerankTask, kSpearman, "Spearman", &Gate::min_spearman, 0.995, 0.98},
    // A class flips when the noise crosses its margin, so flips grow with the noise, not its
    // square.
    {kClassifyTask, kTop1, "same top-1", &Gate::min_top1, 0.99, 0.95, 2},
    {kTranscribeTask, kWordError, "word error", &Gate::max_word_error, 0.02, 0.05},
    {kTensorsTask, kCosine, "cosine", &Gate::min_cosine, 0.999, 0.99},
});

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

double bound_of(const std::string& key, const Gate& gate, const Assessment& assessment, Look look) {
  const std::vector<Loss>& losses = assessment.losses.at(key);
  return upper_bound_of_mean(
      losses, unseen_loss(key, losses, gate), look.risk,
      static_cast<double>(look.inputs) / static_cast<double>(assessment.inputs));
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
  Checker(const Gate& gate, const Assessment& assessment, Look look)
      : gate_(gate), assessment_(assessment), look_(look) {}

  void check_limits() {
    for (const TaskLimit& each : kLevels) {
      const std::optional<double> limit = gate_.*each.value;
      if (!limit || each.is_worst_case()) continue;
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

  void check_mean(const TaskLimit& of, double limit) {
    const double allowed = flip(of.key, limit);
    const double bound = bound_of(of.key, gate_, assessment_, look_);
    if (bound <= allowed) return;
    const double loss = flip(of.key, assessment_.quality.at(of.key));
    std::string text = fmt::format("{} {}, ", of.label, figure_of(of.key, loss));
    if (loss <= allowed) {
      text += fmt::format("but {} held-out inputs {} its bound at {}, ", look_.inputs,
                          look_.inputs == assessment_.inputs ? "put" : "would put",
                          figure_of(of.key, bound));
    }
    text += beyond(of.key, limit);
    if (const auto enough = inputs_to_bound(of.key, allowed, gate_, assessment_, look_.risk)) {
      text += fmt::format(" (it would take about {})", *enough);
    }
    miss(text, std::pow(allowed / bound, of.steepness));
  }

  const Gate& gate_;
  const Assessment& assessment_;
  Look look_;
};

auto measure_of(std::string_view task) {
  if (task == kEmbedTask) return embedding_quality;
  if (task == kRerankTask) return ranking_quality;
  if (task == kClassifyTask) return class_quality;
  return task == kTranscribeTask ? transcript_quality : tensor_quality;
}

}  // namespace

Assessment assess(std::string_view task, const std::vector<Tensors>& reference,
                  const Answers& answers, const Measure& measure) {
  Assessment assessment{.inputs = reference.size(),
                        .broken = judge_outputs(reference, answers.batched).failure};
  if (!assessment.broken.empty()) return assessment;
  Measured measured = measure_of(task)(reference, answers.batched);
  assessment.quality = std::move(measured.quality);
  assessment.losses = std::move(measured.losses);
  if (!answers.alone.empty()) assessment.quality[kInvariance] = invariance(answers);
  // It is infinite for labels and texts that differ at all, which a plan cannot record.
  assessment.relative_error = std::min(1.0, judge({}, reference, answers).relative_error);
  if (measure) assessment.objection = measure(reference, answers.batched);
  return assessment;
}

std::vector<Standard> standards_for(std::string_view task, Accuracy asked, const Gate& gate,
                                    bool own_measure) {
  Standard loose{Accuracy::fast, gate};
  for (const TaskLimit& each : kLevels) (loose.gate.*each.value).reset();
  if (own_measure) {
    loose.gate.output_cosines.clear();
    return {{asked, loose.gate}};
  }
  Standard close{Accuracy::close, loose.gate};
  close.gate.min_invariance = std::max(gate.min_invariance, Gate().min_invariance);
  for (const TaskLimit& each : kLevels) {
    if (each.task != task) continue;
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

QualityEvidence evidence_of(const Standard& standard, const Assessment& assessment, Look look) {
  QualityEvidence evidence{.inputs = look.inputs};
  for (const auto& [key, losses] : assessment.losses) {
    evidence.bounds[key] = flip(key, bound_of(key, standard.gate, assessment, look));
  }
  if (assessment.quality.contains(kCosine)) {
    evidence.bounds[kWithinWorst] = share_within_worst(look.inputs, look.risk);
  }
  return evidence;
}

Shortfall check(const Standard& standard, const Assessment& assessment, Look look) {
  if (!assessment.broken.empty()) return {assessment.broken, 0.5};
  Checker checker(standard.gate, assessment, look);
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
  for (const TaskLimit& each : kLevels) {
    const std::optional<double> limit = standard.gate.*each.value;
    if (!limit || each.is_worst_case()) continue;
    // No task has more than one such limit.
    return inputs_to_bound(each.key, flip(each.key, *limit), standard.gate,
                           {.losses = {{each.key, {Loss()}}}, .inputs = 1}, risk);
  }
  return 1;
}

}  // namespace ortune
