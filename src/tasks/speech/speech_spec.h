#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ortune/transcriber.h"
#include "session/plan_store.h"
#include "tasks/names.h"
#include "tasks/speech/log_mel.h"
#include "tasks/text/tokenizer/tokenizer.h"

namespace ortune {

using Token = std::int32_t;

/// The tokens that steer Whisper, and the model's rules for the others.
struct SpeechTokens {
  /// Timestamps count in steps of this many samples.
  static constexpr std::size_t kTick = 320;

  Token end = 0;  ///< Those below it are text.
  Token start = 0;
  Token task = 0;  ///< To transcribe or to translate.
  Token no_speech = 0;
  Token no_timestamps = 0;                 ///< Those above it are timestamps.
  std::map<Token, std::string> languages;  ///< Empty for a model of English only.
  std::vector<Token> suppressed;
  std::vector<Token> suppressed_first;
  std::optional<Token> latest_first_tick;

  [[nodiscard]] Token first_timestamp() const { return no_timestamps + 1; }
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

/// What a Whisper model's files and the caller's options come to. It needs no runtime.
struct SpeechSpec {
  /// Throws if the model is not one, or the options do not fit it.
  static SpeechSpec read(const Context& context, const Model& model,
                         const TranscribeOptions& options = {});

  /// For a plan of `modules.encoder`.
  [[nodiscard]] TaskKey key() const;
  /// The tokens that come before the text.
  [[nodiscard]] std::vector<Token> prompt(Token spoken, bool timestamps) const;
  /// As for `language`. Throws for a code that the model lacks.
  [[nodiscard]] std::optional<Token> language_named(const std::string& code) const;

  SpeechModules modules;
  TranscribeOptions options;
  Tokenizer tokenizer;
  LogMel mel;
  DecoderShape shape;
  SpeechTokens tokens;
  std::optional<Token> language;  ///< Unset if it is to be detected, or can only be English.
};

}  // namespace ortune
