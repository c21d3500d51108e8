#include "tasks/transcribe/whisper/hypothesis.h"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

namespace ortune {
namespace {

// People do repeat themselves, so a loop counts only once there is more text than could be spoken.
constexpr double kMostTokensASecond = 8;
constexpr std::size_t kShortestLoop = 24;
constexpr std::size_t kFewestRounds = 3;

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
      logits[said[at + run - 1]] = -std::numeric_limits<float>::infinity();
    }
  }
}

// Text stands between two timestamps, and time never goes back.
void Hypothesis::apply_timestamp_rules(Logits& logits) const {
  const Token first = special_->first_timestamp();
  const auto is_time = [first](Token token) { return token >= first; };
  logits.forbid(special_->no_timestamps, first);
  if (tokens_.empty()) {
    logits.forbid(0, first);
    if (const auto latest = rules_->latest_first_tick) logits.forbid(first + *latest + 1);
    return;
  }
  const bool after_time = is_time(tokens_.back());
  const bool closes = after_time && tokens_.size() > 1 && !is_time(tokens_[tokens_.size() - 2]);
  if (closes) {
    logits.forbid(0, special_->end);
  } else if (after_time) {
    logits.forbid(first);
  }
  logits.forbid(first, std::ranges::max(tokens_) + (closes ? 0 : 1));
  // The probability of a timestamp is spread over many tokens, so their sum is compared.
  if (logits.log_sum_from(first) > logits.greatest_below(first)) logits.forbid(0, first);
}

bool Hypothesis::takes_summary() const {
  return temperature_ == 0 && rules_->repetition_penalty == 1 && rules_->unrepeated_run == 0 &&
         !logits_.empty();
}

Token Hypothesis::choose(Logits logits) {
  discourage_repeats(logits.all());
  if (tokens_.size() < rules_->min_new_tokens ||
      prompt_.size() + tokens_.size() < rules_->min_length) {
    logits.forbid(special_->end, special_->end + 1);
  }
  for (const Token token : rules_->suppressed) logits.forbid(token, token + 1);
  if (tokens_.empty()) {
    for (const Token token : rules_->suppressed_first) logits.forbid(token, token + 1);
  }
  if (timestamps_) apply_timestamp_rules(logits);
  auto [token, logit] = logits.best();
  if (!std::isfinite(logit)) {
    throw Error(ErrorCode::runtime, "the model gives no usable token", "its logits are not finite",
                "use modules in full precision, or another provider");
  }
  if (temperature_ > 0) {
    token = static_cast<Token>(draw(logits.all(), logit));
    logit = logits.all()[token];
  }
  logits_.push_back(logit);
  log_probabilities_.push_back(logit - logits.log_sum());

  if (token != special_->end) tokens_.push_back(token);
  const bool full = is_full();
  looped_ = token != special_->end && (full || tokens_.size() > plausible_) && cut_loop();
  finished_ = token == special_->end || full || looped_;
  return token;
}

Token Hypothesis::force(Logits logits, std::size_t count) {
  constexpr std::size_t kStride = 257;
  for (const Token token : rules_->suppressed) logits.forbid(token, token + 1);
  logits_.push_back(logits.best().logit);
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
