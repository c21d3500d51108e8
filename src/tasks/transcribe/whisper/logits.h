#pragma once

#include <limits>
#include <span>

#include "tasks/transcribe/whisper/speech_spec.h"

namespace ortune {

/// The logits of one position. A device sends only the special tokens' one by one, and sums up the
/// words', of which it has left out the suppressed ones.
class Logits {
 public:
  /// How many numbers a summary has before the special tokens' logits: the best word, its logit,
  /// and the sum of `exp(logit - that logit)` over all words.
  static constexpr std::size_t kWordNumbers = 3;

  struct Best {
    Token token;
    float logit;
  };

  /// It works in `values`, which are all logits, or a summary if they are fewer.
  Logits(const SpeechSpec& spec, std::span<float> values);

  /// Only if it is no summary.
  [[nodiscard]] std::span<float> all() const { return listed_; }

  /// From `first` up to `end`. Of a summary's words, only all or none can be forbidden.
  void forbid(std::size_t first, std::size_t end = std::numeric_limits<std::size_t>::max());
  /// The first of the highest.
  [[nodiscard]] Best best() const;
  /// The highest logit of the tokens below a special one.
  [[nodiscard]] float greatest_below(Token special) const;
  /// The log of the sum of `exp(logit)`, from a special token on or over all tokens.
  [[nodiscard]] double log_sum_from(Token special) const;
  [[nodiscard]] double log_sum() const;

 private:
  static constexpr float kNever = -std::numeric_limits<float>::infinity();

  std::span<float> listed_;
  std::size_t first_listed_ = 0;
  Best word_{0, kNever};
  double word_sum_ = 0;
};

double log_sum_exp(std::span<const float> values);

}  // namespace ortune
