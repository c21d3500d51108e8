#pragma once

// Each task's measure of how near some answers are to the reference's. Both lists have an entry for
// each input, and the same outputs in each entry.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/plan.h"
#include "ortune/tensor.h"

namespace ortune {

// The keys of Quality. Plans record them.
inline constexpr const char* kMeanCosine = "mean_cosine";
inline constexpr const char* kCosine = "cosine";
inline constexpr const char* kTop10 = "top10";
inline constexpr const char* kSpearman = "spearman";
inline constexpr const char* kTop1 = "top1";
inline constexpr const char* kSameBoxes = "same_boxes";
inline constexpr const char* kWordError = "word_error";
inline constexpr const char* kAccuracy = "accuracy";
inline constexpr const char* kReferenceAccuracy = "reference_accuracy";
inline constexpr const char* kAccuracyLoss = "accuracy_loss";
inline constexpr const char* kInvariance = "invariance";
/// A key of QualityEvidence only.
inline constexpr const char* kWithinWorst = "within_worst";
/// In front of an output's name, for the worst cosine of that one.
inline constexpr std::string_view kOutputCosine = "cosine:";

using Results = std::vector<Tensors>;

/// One input's part in a measure that is a share or a mean. The sum of the amounts, divided by the
/// sum of the weights, is the word error or the accuracy loss. Every other measure is 1 minus that
/// ratio.
struct Loss {
  double amount = 0;
  double weight = 1;
};
using Losses = std::map<std::string, std::vector<Loss>>;

struct Measured {
  void add(Measured other) {
    quality.merge(other.quality);
    losses.merge(other.losses);
  }

  Quality quality;
  Losses losses;  ///< For those of its measures that are a share or a mean.
};

/// The limits of `close` and `fast` on one measure.
struct Limit {
  const char* key;                      ///< In Quality.
  const char* label;                    ///< In messages.
  std::optional<double> Gate::* value;  ///< Where a caller sets another limit.
  double close;
  double fast;
  /// The loss grows with the squared error to the power of `1 / steepness`.
  double steepness = 1;
};

/// Those of embeddings.
inline constexpr Limit kMeanCosineLimit{kMeanCosine, "mean cosine", &Gate::min_mean_cosine, 0.997,
                                        0.99};
inline constexpr Limit kWorstCosineLimit{kCosine, "worst cosine", &Gate::min_cosine, 0.99, 0.97};
/// That of anything that orders documents.
inline constexpr Limit kRankingLimit{kSpearman, "Spearman", &Gate::min_spearman, 0.995, 0.98};

/// The measures that are means of these losses.
Measured averaged(Losses losses);

/// The mean and the worst cosine of the first output.
Measured cosine_quality(const Results& reference, const Results& actual);
/// The same, and the nearest neighbours that are kept.
Measured embedding_quality(const Results& reference, const Results& actual);
/// The score is the first number of the first output.
Measured ranking_quality(const Results& reference, const Results& actual);
/// Each document's part in 1 minus the rank correlation of these scores.
std::vector<Loss> rank_losses(std::vector<double> reference, std::vector<double> actual);
/// The first output holds the text.
Measured transcript_quality(const Results& reference, const Results& actual);
Measured tensor_quality(const Results& reference, const Results& actual);

}  // namespace ortune
