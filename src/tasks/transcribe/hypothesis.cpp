#include "tasks/transcribe/hypothesis.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

namespace ortune {
namespace {

constexpr float kNever = -std::numeric_limits<float>::infinity();

// People do repeat themselves, so a loop counts only once there is more text than could be spoken.
constexpr double kMostTokensASecond = 8;
constexpr std::size_t kShortestLoop = 24;
constexpr std::size_t kFewestRounds = 3;

float greatest(std::span<const float> values) {
  float most = kNever;
  for (const float value : values) most = std::max(most, value);
  return most;
}

double log_sum_exp(std::span<const float> values) {
  constexpr float kNegligible = 20;
  const float most = greatest(values);
  double sum = 0;
  for (const float value : values) {
    if (value > most - kNegligible) sum += std::exp(value - most);
  }
  return most + std::log(sum);
}

void forbid(std::span<float> logits, std::size_t first, std::size_t end) {
  end = std::min(end, logits.size());
  if (first < end) std::ranges::fill(logits.subspan(first, end - first), kNever);
}

/// The most tokens that can follow a prompt.
std::size_t room_after(const SpeechSpec& spec, std::size_t prompt) {
  const SpeechRules& rules = spec.rules;
  const std::size_t positions = spec.shape.text_positions;
  const std::size_t length =
      rules.max_new_tokens ? prompt + *rules.max_new_tokens : rules.max_length.value_or(positions);
  return std::clamp(length, prompt + 1, positions) - prompt;
}

}  // namespace

Hypothesis::Hypothesis(const SpeechSpec& spec, std::span<const float> opening, Token language,
                       bool timestamps, double seconds)
    : special_(&spec.tokens),
      rules_(&spec.rules),
      prompt_(spec.prompt(language, timestamps)),
      timestamps_(timestamps),
      doubtful_(std::exp(opening[spec.tokens.no_speech] - log_sum_exp(opening)) >
                spec.rules.no_speech_probability),
      plausible_(kShortestLoop + static_cast<std::size_t>(seconds * kMostTokensASecond)),
      room_(room_after(spec, prompt_.size())) {}

// As in transformers, the prompt counts as said.
void Hypothesis::discourage_repeats(std::span<float> logits) const {
  const float penalty = rules_->repetition_penalty;
  const std::size_t run = rules_->unrepeated_run;
  if (penalty == 1 && run == 0) return;
  std::vector<Token> said = prompt_;
  said.insert(said.end(), tokens_.begin(), tokens_.end());
  for (const Token token : std::set(said.begin(), said.end())) {
    logits[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
  }
  for (std::size_t at = 0; run > 0 && at + run <= said.size(); ++at) {
    if (std::ranges::equal(std::span(said).subspan(at, run - 1), std::span(said).last(run - 1))) {
      logits[said[at + run - 1]] = kNever;
    }
  }
}

// Text stands between two timestamps, and time never goes back.
void Hypothesis::apply_timestamp_rules(std::span<float> logits) const {
  const Token first = special_->first_timestamp();
  const auto is_time = [first](Token token) { return token >= first; };
  logits[special_->no_timestamps] = kNever;
  if (tokens_.empty()) {
    forbid(logits, 0, first);
    if (const auto latest = rules_->latest_first_tick) {
      forbid(logits, first + *latest + 1, logits.size());
    }
    return;
  }
  const bool after_time = is_time(tokens_.back());
  const bool closes = after_time && tokens_.size() > 1 && !is_time(tokens_[tokens_.size() - 2]);
  if (closes) {
    forbid(logits, 0, special_->end);
  } else if (after_time) {
    forbid(logits, first, logits.size());
  }
  forbid(logits, first, std::ranges::max(tokens_) + (closes ? 0 : 1));
  // The probability of a timestamp is spread over many tokens, so their sum is compared.
  if (log_sum_exp(logits.subspan(first)) > greatest(logits.first(first))) forbid(logits, 0, first);
}

Token Hypothesis::choose(std::span<float> logits) {
  discourage_repeats(logits);
  if (tokens_.size() < rules_->min_new_tokens ||
      prompt_.size() + tokens_.size() < rules_->min_length) {
    logits[special_->end] = kNever;
  }
  for (const Token token : rules_->suppressed) logits[token] = kNever;
  if (tokens_.empty()) {
    for (const Token token : rules_->suppressed_first) logits[token] = kNever;
  }
  if (timestamps_) apply_timestamp_rules(logits);
  const auto best = std::ranges::max_element(logits);
  if (!std::isfinite(*best)) {
    throw Error(ErrorCode::runtime, "the model gives no usable token", "its logits are not finite",
                "use modules in full precision, or another provider");
  }
  logits_.push_back(*best);
  if (doubtful_) log_probability_ += *best - log_sum_exp(logits);

  const auto token = static_cast<Token>(best - logits.begin());
  if (token != special_->end) tokens_.push_back(token);
  const bool full = is_full();
  looped_ = token != special_->end && (full || tokens_.size() > plausible_) && cut_loop();
  finished_ = token == special_->end || full || looped_;
  return token;
}

Token Hypothesis::force(std::span<const float> logits, std::size_t count) {
  constexpr std::size_t kStride = 257;
  logits_.push_back(std::ranges::max(logits));
  finished_ = logits_.size() >= std::min(count, room_);
  return static_cast<Token>(logits_.size() * kStride % special_->end);
}

bool Hypothesis::cut_loop() {
  std::vector<std::size_t> words;  // Timestamps go on rising through a loop.
  for (std::size_t at = 0; at < tokens_.size(); ++at) {
    if (tokens_[at] < special_->end) words.push_back(at);
  }
  for (std::size_t period = 1; period * kFewestRounds <= words.size(); ++period) {
    std::size_t start = words.size() - period;
    while (start > 0 && tokens_[words[start - 1]] == tokens_[words[start - 1 + period]]) --start;
    if (words.size() - start >= std::max(kShortestLoop, period * kFewestRounds)) {
      tokens_.resize(words[start + period]);
      return true;
    }
  }
  return false;
}

bool Hypothesis::is_invented() const {
  return doubtful_ && (looped_ || log_probability_ < rules_->least_log_probability *
                                                         static_cast<double>(logits_.size()));
}

Token likeliest_language(const SpeechRules& rules, std::span<const float> opening) {
  return std::ranges::max(rules.detected, {}, [&](Token language) { return opening[language]; });
}

}  // namespace ortune
