#include "tasks/transcribe/whisper/logits.h"

#include <algorithm>
#include <cmath>

namespace ortune {
namespace {

float greatest(std::span<const float> values) {
  float most = -std::numeric_limits<float>::infinity();
  for (const float value : values) most = std::max(most, value);
  return most;
}

double sum_of_powers(std::span<const float> values, float most) {
  constexpr float kNegligible = 20;
  double sum = 0;
  for (const float value : values) {
    if (value > most - kNegligible) sum += std::exp(value - most);
  }
  return sum;
}

}  // namespace

double log_sum_exp(std::span<const float> values) {
  const float most = greatest(values);
  return most + std::log(sum_of_powers(values, most));
}

Logits::Logits(const SpeechSpec& spec, std::span<float> values) : listed_(values) {
  if (values.size() == spec.shape.vocabulary) return;
  listed_ = values.subspan(kWordNumbers);
  first_listed_ = spec.tokens.end;
  word_sum_ = values[2];
  // A device's maximum may skip a NaN, but its sum does not.
  word_ = std::isfinite(word_sum_) ? Best{static_cast<Token>(values[0]), values[1]}
                                   : Best{0, std::nanf("")};
}

void Logits::forbid(std::size_t first, std::size_t end) {
  if (first == 0 && end >= first_listed_) word_.logit = kNever;
  end = std::min(end, first_listed_ + listed_.size());
  first = std::max(first, first_listed_);
  if (first < end) std::ranges::fill(listed_.subspan(first - first_listed_, end - first), kNever);
}

Logits::Best Logits::best() const {
  const auto most = std::ranges::max_element(listed_);
  if (first_listed_ > 0 && !(*most > word_.logit)) return word_;
  return {static_cast<Token>(first_listed_ + (most - listed_.begin())), *most};
}

float Logits::greatest_below(Token special) const {
  return std::max(word_.logit, greatest(listed_.first(special - first_listed_)));
}

double Logits::log_sum_from(Token special) const {
  return log_sum_exp(listed_.subspan(special - first_listed_));
}

double Logits::log_sum() const {
  const float most = std::max(word_.logit, greatest(listed_));
  return most + std::log(sum_of_powers(listed_, most) + (word_sum_ * std::exp(word_.logit - most)));
}

}  // namespace ortune
