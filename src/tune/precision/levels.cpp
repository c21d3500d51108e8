#include "tune/precision/levels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "tasks/list.h"
#include "tasks/true_labels.h"

namespace ortune {
namespace {

/// It is no task's own, since it has no default at any level.
constexpr Limit kLabelsLimit{kAccuracyLoss, "accuracy loss", &Gate::max_accuracy_loss, 0, 0, 2};

bool is_loss(std::string_view key) { return key == kWordError || key == kAccuracyLoss; }

bool is_worst_case(const Limit& limit) { return std::string_view(limit.key) == kCosine; }

/// Turns a measure into a loss, of which less is better, and a loss back into the measure.
double flip(std::string_view key, double value) { return is_loss(key) ? value : 1 - value; }

/// Each limit that is set on a share or a mean, with its value.
std::vector<std::pair<Limit, double>> bounded_limits(const Standard& standard) {
  std::vector<std::pair<Limit, double>> all;
  const auto add = [&](const Limit& each) {
    const std::optional<double> limit = standard.gate.*each.value;
    if (limit && !is_worst_case(each)) all.emplace_back(each, *limit);
  };
  add(kLabelsLimit);
  for (const Limit& each : standard.limits) add(each);
  return all;
}

/// What `inputs` inputs with losses in these proportions would count.
PairedCounts paired_counts(std::span<const Loss> losses, std::size_t inputs) {
  const auto scaled = [&](double amount) {
    return static_cast<double>(std::ranges::count(losses, amount, &Loss::amount)) *
           static_cast<double>(inputs) / static_cast<double>(losses.size());
  };
  return {scaled(1), scaled(-1), static_cast<double>(inputs)};
}

/// The bound that the held-out inputs would give if the true accuracy loss were at the low end of
/// what `losses` suggest. Gains and losses mostly cancel, so on a few dozen inputs their difference
/// is mainly noise: two unlucky inputs of 64 look like a loss of 3%.
double hopeful_bound(std::span<const Loss> losses, HeldOutCheck on) {
  constexpr double kDoubt = 0.3;
  const PairedCounts seen = paired_counts(losses, losses.size());
  const double least = -upper_bound_of_drop({seen.gained, seen.lost, seen.inputs}, kDoubt);
  PairedCounts hoped = paired_counts(losses, on.inputs);
  hoped.lost = std::clamp(hoped.gained + (least * hoped.inputs), 0.0, hoped.lost);
  return upper_bound_of_drop(hoped, on.risk);
}

/// Says so if the reference is less than a fifth of the way from guessing to always being right.
/// Any candidate would then lose little accuracy, since there is little to lose.
std::string doubt_about_labels(const Assessment& assessment, HeldOutCheck on) {
  const double least = std::lerp(assessment.chance, 1.0, 0.2);
  const double accuracy = assessment.quality.at(kReferenceAccuracy);
  const auto inputs = static_cast<double>(assessment.inputs);
  const double most = assessment.inputs < on.inputs
                          ? upper_bound_of_drop({accuracy * inputs, 0, inputs}, kRisks[0])
                          : accuracy;
  if (most >= least) return {};
  return fmt::format(
      "the labels do not seem to match the model's classes: the original model gets only {:.1f}% "
      "right, and the check needs {:.1f}%",
      100 * accuracy, 100 * least);
}

/// The loss to assume for an input that is too rare to be in the sample. For a share, it is 1.
/// With that for a cosine or a rank, no sample would be large enough. There it is twice the worst
/// loss seen, and at least that of the lowest cosine allowed, or of a document that moves past an
/// eighth of the others.
double unseen_loss(std::string_view key, std::span<const Loss> losses, const Gate& gate) {
  if (key != kMeanCosine && key != kSpearman) return 1;
  const double least = key == kSpearman ? 6.0 / (8 * 8) : 1 - gate.min_cosine.value_or(0);
  return std::max(least, 2 * std::ranges::max(losses, {}, &Loss::amount).amount);
}

double bound_of(const std::string& key, const Gate& gate, const Assessment& assessment,
                HeldOutCheck on) {
  const std::vector<Loss>& losses = assessment.losses.at(key);
  if (key == kAccuracyLoss) return upper_bound_of_drop(paired_counts(losses, on.inputs), on.risk);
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
  // Adding 0 turns -0 into 0.
  return is_loss(key) ? fmt::format("{:.2f}%", (100 * rounded) + 0.0)
                      : fmt::format("{:.4f}", rounded);
}

std::string beyond(std::string_view key, double limit) {
  return is_loss(key) ? fmt::format("over {:g}%", 100 * limit) : fmt::format("under {}", limit);
}

void add_miss(Shortfall& shortfall, const std::string& text, double tolerable) {
  shortfall.failure += (shortfall.failure.empty() ? "" : "; ") + text;
  shortfall.tolerable = std::min(shortfall.tolerable, tolerable);
}

void check_means(const Standard& standard, const Assessment& assessment, HeldOutCheck on,
                 Shortfall& result) {
  for (const auto& [each, limit] : bounded_limits(standard)) {
    const double allowed = flip(each.key, limit);
    const double bound = bound_of(each.key, standard.gate, assessment, on);
    const bool hopes = each.value == kLabelsLimit.value && assessment.inputs < on.inputs;
    const double judged = hopes ? hopeful_bound(assessment.losses.at(each.key), on) : bound;
    if (judged <= allowed) continue;
    const double loss = flip(each.key, assessment.quality.at(each.key));
    std::string text = fmt::format("{} {}, ", each.label, figure_of(each.key, loss));
    if (loss <= allowed) {
      text += fmt::format("but {} held-out inputs {} its bound at {}, ", on.inputs,
                          on.inputs == assessment.inputs ? "put" : "would put",
                          figure_of(each.key, bound));
    }
    text += beyond(each.key, limit);
    if (const auto enough =
            inputs_to_bound(each.key, allowed, standard.gate, assessment, on.risk)) {
      text += fmt::format(" (it would take about {})", *enough);
    }
    add_miss(result, text, std::pow(allowed / judged, each.steepness));
  }
}

void check_worst_cosines(const Gate& gate, const Quality& quality, Shortfall& result) {
  const auto check_one = [&](const std::string& label, double value, double limit) {
    if (value >= limit) return;
    add_miss(result,
             fmt::format("{} {}, {}", label, figure_of(kCosine, 1 - value), beyond(kCosine, limit)),
             (1 - limit) / (1 - value));
  };
  const double least = gate.min_cosine.value_or(0);
  for (const auto& [key, value] : quality) {
    if (key == kCosine && gate.min_mean_cosine) check_one("worst cosine", value, least);
    if (!key.starts_with(kOutputCosine)) continue;
    const std::string output = key.substr(kOutputCosine.size());
    check_one(fmt::format("`{}` has cosine", output), value,
              limit_for(gate.output_cosines, output, least));
  }
}

}  // namespace

Assessment assess_answers(const Task& task, std::span<const Item> items, const Results& reference,
                          const Answers& answers, const Measure& measure) {
  Assessment assessment{.inputs = reference.size(),
                        .broken = judge_outputs(reference, answers.batched).failure};
  if (!assessment.broken.empty()) return assessment;
  Measured measured = task.measure(reference, answers.batched);
  const Classes* classes = task.classes();
  if (classes != nullptr && !items.empty() && true_class_of(items[0])) {
    measured.add(measure_accuracy(*classes, items, reference, answers.batched));
    assessment.chance = 1 / static_cast<double>(classes->count);
  }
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
    loose.gate.*each.value = gate.max_accuracy_loss ? gate.*each.value : limit;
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
  if (standard.gate.max_accuracy_loss) {
    if (std::string doubt = doubt_about_labels(assessment, on); !doubt.empty()) {
      return {std::move(doubt), 0};
    }
  }
  Shortfall result;
  if (!assessment.objection) {
    check_means(standard, assessment, on, result);
    check_worst_cosines(standard.gate, assessment.quality, result);
  } else if (!assessment.objection->empty()) {
    add_miss(result, *assessment.objection, 0.5);
  }
  const auto alone = assessment.quality.find(kInvariance);
  if (alone != assessment.quality.end() && alone->second < standard.gate.min_invariance) {
    add_miss(result, describe_variance(alone->second), 0);
  }
  return result;
}

std::optional<std::size_t> inputs_to_show(const Standard& standard, double risk) {
  std::size_t most = 1;
  for (const auto& [each, limit] : bounded_limits(standard)) {
    const auto inputs = inputs_to_bound(each.key, flip(each.key, limit), standard.gate,
                                        {.losses = {{each.key, {Loss()}}}, .inputs = 1}, risk);
    if (!inputs) return std::nullopt;
    most = std::max(most, *inputs);
  }
  return most;
}

}  // namespace ortune
