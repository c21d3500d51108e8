#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tasks/transcribe/speech_spec.h"

namespace ortune {

/// The tokens of one window of audio, as they are chosen under the model's rules.
class Hypothesis {
 public:
  /// `opening` are the logits that follow the start token. `spec` must outlive it.
  Hypothesis(const SpeechSpec& spec, std::span<const float> opening, Token language,
             bool timestamps, double seconds);

  /// Takes the best token that is allowed, and returns it. Overwrites some of `logits`.
  Token choose(std::span<float> logits);

  /// Notes the highest logit, but takes and returns a preset token, `count` times in all.
  Token force(std::span<const float> logits, std::size_t count);

  [[nodiscard]] bool finished() const { return finished_; }
  /// Whether it fell into a loop, of which only the first round is kept.
  [[nodiscard]] bool looped() const { return looped_; }
  /// Whether it reached the most tokens that there can be, and not its end.
  [[nodiscard]] bool is_full() const { return tokens_.size() >= room_; }
  /// Whether the model took the window for silence, and was unsure of the words that it then gave.
  [[nodiscard]] bool is_invented() const;
  /// Without the end token.
  [[nodiscard]] const std::vector<Token>& tokens() const { return tokens_; }
  /// That of each token when it was chosen, the end token included.
  [[nodiscard]] const std::vector<float>& logits() const { return logits_; }

 private:
  void discourage_repeats(std::span<float> logits) const;
  void apply_timestamp_rules(std::span<float> logits) const;
  bool cut_loop();

  const SpeechTokens* special_;
  const SpeechRules* rules_;
  std::vector<Token> prompt_;
  bool timestamps_;
  bool doubtful_;
  std::size_t plausible_;
  std::size_t room_;
  bool finished_ = false;
  bool looped_ = false;
  double log_probability_ = 0;
  std::vector<Token> tokens_;
  std::vector<float> logits_;
};

/// The language whose token has the highest logit. There must be one.
Token likeliest_language(const SpeechRules& rules, std::span<const float> opening);

}  // namespace ortune
