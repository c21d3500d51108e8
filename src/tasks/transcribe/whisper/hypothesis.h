#pragma once

#include <cstddef>
#include <random>
#include <span>
#include <tuple>
#include <vector>

#include "tasks/transcribe/whisper/logits.h"

namespace ortune {

/// The tokens of one window of audio, as they are chosen under the model's rules.
class Hypothesis {
 public:
  /// `opening` are the logits that follow the start token. `spec` must outlive it.
  Hypothesis(const SpeechSpec& spec, std::span<const float> opening, const Prompt& prompt,
             double seconds, float temperature);

  /// Takes a token that is allowed, and returns it: the best, or one drawn at the temperature.
  /// Overwrites some of `logits`.
  Token choose(Logits logits);
  /// Whether the next choice can be made from a summary of the logits.
  [[nodiscard]] bool takes_summary() const;

  /// Notes the highest logit, but takes and returns a preset token, `count` times in all.
  Token force(Logits logits, std::size_t count);

  [[nodiscard]] bool finished() const { return finished_; }
  /// Whether it fell into a loop, of which only the first round is kept.
  [[nodiscard]] bool looped() const { return looped_; }
  /// Whether it reached the most tokens that there can be, and not its end.
  [[nodiscard]] bool is_full() const { return tokens_.size() >= room_; }
  /// Whether the model took the window for silence, and was unsure of the words that it then gave.
  [[nodiscard]] bool is_invented() const;
  /// Whether it is unsure or repeats itself, and that is not because the window is silent.
  [[nodiscard]] bool needs_retry() const;
  /// Higher is better, among the tries at one window.
  [[nodiscard]] std::tuple<bool, bool, double> merit() const;
  [[nodiscard]] double probability(std::size_t token) const;
  /// Without the end token.
  [[nodiscard]] const std::vector<Token>& tokens() const { return tokens_; }
  /// That of each token when it was chosen, the end token included.
  [[nodiscard]] const std::vector<float>& logits() const { return logits_; }

 private:
  void discourage_repeats(std::span<float> logits) const;
  void apply_timestamp_rules(Logits& logits) const;
  bool cut_loop();
  [[nodiscard]] std::size_t draw(std::span<const float> logits, float best);
  [[nodiscard]] double mean_log_probability() const;
  [[nodiscard]] bool repeats() const;

  const SpeechSpec* spec_;
  const SpeechTokens* special_;
  const SpeechRules* rules_;
  std::vector<Token> prompt_;
  bool timestamps_;
  bool doubtful_;
  std::size_t plausible_;
  std::size_t room_;
  bool finished_ = false;
  bool looped_ = false;
  float temperature_;
  std::minstd_rand random_;  ///< Its seed is fixed, so that a clip always gives the same text.
  std::vector<double> log_probabilities_;
  std::vector<Token> tokens_;
  std::vector<float> logits_;
};

/// The language whose token has the highest logit. There must be one.
Token likeliest_language(const SpeechRules& rules, std::span<const float> opening);

}  // namespace ortune
