#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "media/audio/log_mel.h"
#include "media/tokenizer/tokenizer.h"
#include "ortune/transcriber.h"

namespace ortune {

using Token = std::int32_t;

/// The tokens that steer Whisper.
struct SpeechTokens {
  /// Timestamps count in steps of this many samples.
  static constexpr std::size_t kTick = 320;

  Token end = 0;  ///< Those below it are text.
  Token start = 0;
  Token transcribe = 0;
  Token translate = 0;
  Token task = 0;  ///< The one of those two that the model declares.
  Token no_speech = 0;
  Token no_timestamps = 0;                 ///< Those above it are timestamps.
  std::map<Token, std::string> languages;  ///< Empty for a model of English only.

  [[nodiscard]] Token first_timestamp() const { return no_timestamps + 1; }
  [[nodiscard]] std::optional<Token> language_of(const std::string& code) const;
  /// Sorted; just `en` for a model of English only.
  [[nodiscard]] std::vector<std::string> language_codes() const;
};

/// What the model's files say about choosing tokens and writing them.
struct SpeechRules {
  /// Every rule, as a string for the fingerprint.
  [[nodiscard]] std::string describe() const;

  std::vector<Token> detected;  ///< The languages that detection chooses among.
  std::vector<Token> suppressed;
  std::vector<Token> suppressed_first;
  std::optional<std::size_t> latest_first_tick;
  bool timestamps = false;  ///< Even for a short clip.
  float repetition_penalty = 1;
  std::size_t unrepeated_run = 0;  ///< No run of so many tokens may come twice.
  std::size_t min_length = 0;      ///< With the prompt.
  std::size_t min_new_tokens = 0;
  std::optional<std::size_t> max_length;  ///< With the prompt. `max_new_tokens` beats it.
  std::optional<std::size_t> max_new_tokens;
  // A window counts as silence if the no-speech token is likelier than the first limit, and its
  // tokens' mean log probability is under the second. The defaults are Whisper's own.
  double no_speech_probability = 0.6;
  double least_log_probability = -1;
  double most_compression = 2.4;  ///< Text that zlib shrinks by more is taken to repeat itself.
  /// The layer and the number of each head whose attention follows the speech.
  std::vector<std::pair<std::size_t, std::size_t>> alignment_heads;
  bool tidies_spaces = false;  ///< `clean_up_tokenization_spaces`.
};

/// The sizes of the decoder.
struct DecoderShape {
  std::size_t layers = 0;
  std::size_t heads = 0;
  std::size_t head_size = 0;
  std::size_t audio_positions = 0;
  std::size_t text_positions = 0;
  std::size_t vocabulary = 0;
};

/// What the decoder reads before it chooses a token.
struct Prompt {
  std::vector<Token> earlier;     ///< Text that is taken to come before, after its opening token.
  std::optional<Token> language;  ///< Unset if it is to be detected, or can only be English.
  Token task = 0;
  bool timestamps = false;
};

/// What a Whisper model's files and the caller's options come to. It needs no runtime.
struct SpeechSpec {
  /// Throws if the model is not one, or the options do not fit it.
  static SpeechSpec read(const SpeechModules& modules, const TranscribeOptions& options);

  [[nodiscard]] Prompt prompt_for(const TranscribeOptions& asked, bool timestamps) const;
  [[nodiscard]] std::vector<Token> tokens_of(const Prompt& prompt) const;
  /// The text of `words`, which are no special tokens.
  [[nodiscard]] std::string text_of(std::span<const Token> words) const;
  /// As for TranscribeOptions::language. Throws for a code that the model lacks.
  [[nodiscard]] std::optional<Token> language_named(const TranscribeOptions& asked) const;

  SpeechModules modules;
  TranscribeOptions options;
  Tokenizer tokenizer;
  LogMel mel;
  DecoderShape shape;
  SpeechTokens tokens;
  SpeechRules rules;
  std::optional<Token> declared_language;
};

}  // namespace ortune
