#include "tasks/transcribe/whisper/hypothesis.h"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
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

Hypothesis::Hypothesis(const SpeechSpec& spec, std::span<const float> opening, const Prompt& prompt,
                       double seconds, float temperature)
    : spec_(&spec),
      special_(&spec.tokens),
      rules_(&spec.rules),
      prompt_(spec.tokens_of(prompt)),
      timestamps_(prompt.timestamps),
      doubtful_(std::exp(opening[spec.tokens.no_speech] - log_sum_exp(opening)) >
                spec.rules.no_speech_probability),
      plausible_(kShortestLoop + static_cast<std::size_t>(seconds * kMostTokensASecond)),
      room_(room_after(spec, prompt_.size())),
      temperature_(temperature),
      random_(1 + static_cast<unsigned>(temperature * 1e6F)) {}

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
  auto best = std::ranges::max_element(logits);
  if (!std::isfinite(*best)) {
    throw Error(ErrorCode::runtime, "the model gives no usable token", "its logits are not finite",
                "use modules in full precision, or another provider");
  }
  if (temperature_ > 0) best = logits.begin() + static_cast<std::ptrdiff_t>(draw(logits, *best));
  logits_.push_back(*best);
  log_probabilities_.push_back(*best - log_sum_exp(logits));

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

std::size_t Hypothesis::draw(std::span<const float> logits, float best) {
  std::vector<double> totals(logits.size());
  std::transform_inclusive_scan(
      logits.begin(), logits.end(), totals.begin(), std::plus{},
      [&](float logit) { return double{std::exp((logit - best) / temperature_)}; });
  const double drawn = totals.back() * static_cast<double>(random_()) / std::minstd_rand::modulus;
  return std::ranges::lower_bound(totals, drawn) - totals.begin();
}

double Hypothesis::mean_log_probability() const {
  return std::reduce(log_probabilities_.begin(), log_probabilities_.end()) /
         static_cast<double>(std::max<std::size_t>(1, log_probabilities_.size()));
}

double Hypothesis::probability(std::size_t token) const {
  return std::exp(log_probabilities_.at(token));
}

bool Hypothesis::repeats() const {
  std::vector<Token> words = tokens_;
  std::erase_if(words, [&](Token token) { return token >= special_->end; });
  const std::string text = spec_->text_of(words);
  uLongf size = compressBound(text.size());
  std::vector<Bytef> packed(size);
  compress(packed.data(), &size, reinterpret_cast<const Bytef*>(text.data()), text.size());
  return looped_ ||
         static_cast<double>(text.size()) > rules_->most_compression * static_cast<double>(size);
}

bool Hypothesis::is_invented() const {
  return doubtful_ && (looped_ || mean_log_probability() < rules_->least_log_probability);
}

bool Hypothesis::needs_retry() const {
  return !is_invented() && (mean_log_probability() < rules_->least_log_probability || repeats());
}

std::tuple<bool, bool, double> Hypothesis::merit() const {
  return {!is_invented() && !needs_retry(), !repeats(), mean_log_probability()};
}

Token likeliest_language(const SpeechRules& rules, std::span<const float> opening) {
  return std::ranges::max(rules.detected, {}, [&](Token language) { return opening[language]; });
}

}  // namespace ortune
