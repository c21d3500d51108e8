#pragma once

// Each task's measure of how near some answers are to the reference's. Both lists have an entry for
// each input, and the same outputs in each entry.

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
inline constexpr const char* kWordError = "word_error";
inline constexpr const char* kInvariance = "invariance";
/// In front of an output's name, for the worst cosine of that one.
inline constexpr std::string_view kOutputCosine = "cosine:";

using Results = std::vector<Tensors>;

Quality embedding_quality(const Results& reference, const Results& actual);
/// The score is the first number of the first output.
Quality ranking_quality(const Results& reference, const Results& actual);
/// The first output holds the logits.
Quality class_quality(const Results& reference, const Results& actual);
/// The first output holds the text.
Quality transcript_quality(const Results& reference, const Results& actual);
Quality tensor_quality(const Results& reference, const Results& actual);

/// Without case or punctuation. Where a script has no spaces, each character is a word.
std::vector<std::string> words_in(std::string_view text);

}  // namespace ortune
