#include "tune/precision/levels.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tasks/names.h"
#include "tasks/quality.h"

namespace ortune {
namespace {

class Checker {
 public:
  explicit Checker(const Quality& quality) : quality_(quality) {}

  /// The gap from a perfect 1 grows with the squared error to the power of `1 / steepness`.
  void at_least(const std::string& key, std::optional<double> limit, const std::string& label,
                double steepness = 1) {
    const auto found = quality_.find(key);
    if (!limit || found == quality_.end() || found->second >= *limit) return;
    miss(fmt::format("{} {:.4f}, under {}", label, std::floor(found->second * 1e4) / 1e4, *limit),
         std::pow((1 - *limit) / (1 - found->second), steepness));
  }

  void miss(const std::string& text, double tolerable) {
    result.failure += (result.failure.empty() ? "" : "; ") + text;
    result.tolerable = std::min(result.tolerable, tolerable);
  }

  Shortfall result;

 private:
  const Quality& quality_;
};

void check_measures(const Gate& limits, const Quality& quality, Checker& checker) {
  checker.at_least(kMeanCosine, limits.min_mean_cosine, "mean cosine");
  if (quality.contains(kMeanCosine)) checker.at_least(kCosine, limits.min_cosine, "worst cosine");
  checker.at_least(kSpearman, limits.min_spearman, "Spearman");
  // A class flips when the noise crosses its margin, so flips grow with the noise, not its square.
  checker.at_least(kTop1, limits.min_top1, "same top-1", 2);
  for (const auto& [key, value] : quality) {
    if (!key.starts_with(kOutputCosine)) continue;
    const std::string output = key.substr(kOutputCosine.size());
    checker.at_least(key, limit_for(limits.output_cosines, output, limits.min_cosine.value_or(0)),
                     fmt::format("`{}` has cosine", output));
  }
  const auto errors = quality.find(kWordError);
  if (const auto limit = limits.max_word_error;
      limit && errors != quality.end() && errors->second > *limit) {
    checker.miss(fmt::format("word error {:.1f}%, over {:g}%", 100 * errors->second, 100 * *limit),
                 *limit / errors->second);
  }
}

auto measure_of(std::string_view task) {
  if (task == kEmbedTask) return embedding_quality;
  if (task == kRerankTask) return ranking_quality;
  if (task == kClassifyTask) return class_quality;
  return task == kTranscribeTask ? transcript_quality : tensor_quality;
}

}  // namespace

Assessment assess(std::string_view task, const std::vector<Tensors>& reference,
                  const Answers& answers, const Measure& measure) {
  Assessment assessment{.broken = judge_outputs(reference, answers.batched).failure};
  if (!assessment.broken.empty()) return assessment;
  assessment.quality = measure_of(task)(reference, answers.batched);
  if (!answers.alone.empty()) assessment.quality[kInvariance] = invariance(answers);
  // It is infinite for labels and texts that differ at all, which a plan cannot record.
  assessment.relative_error = std::min(1.0, judge({}, reference, answers).relative_error);
  if (measure) assessment.objection = measure(reference, answers.batched);
  return assessment;
}

Gate limits_at(Accuracy level, Gate gate, const Quality& quality) {
  const auto fill = [&](std::optional<double>& limit, const char* key, double close, double fast) {
    if (!limit && quality.contains(key)) limit = level == Accuracy::fast ? fast : close;
  };
  if (quality.contains(kMeanCosine)) fill(gate.min_cosine, kCosine, 0.99, 0.97);
  fill(gate.min_cosine, kCosine, 0.999, 0.99);
  fill(gate.min_mean_cosine, kMeanCosine, 0.997, 0.99);
  fill(gate.min_spearman, kSpearman, 0.995, 0.98);
  fill(gate.min_top1, kTop1, 0.99, 0.95);
  fill(gate.max_word_error, kWordError, 0.02, 0.05);
  return gate;
}

Shortfall check(Accuracy level, const Gate& gate, const Assessment& assessment) {
  if (!assessment.broken.empty()) return {assessment.broken, 0.5};
  Checker checker(assessment.quality);
  if (!assessment.objection) {
    check_measures(limits_at(level, gate, assessment.quality), assessment.quality, checker);
  } else if (!assessment.objection->empty()) {
    checker.miss(*assessment.objection, 0.5);
  }
  const auto alone = assessment.quality.find(kInvariance);
  if (level != Accuracy::fast && alone != assessment.quality.end() &&
      alone->second < gate.min_invariance) {
    checker.miss(describe_variance(alone->second), 0);
  }
  return checker.result;
}

}  // namespace ortune
