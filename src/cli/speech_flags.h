#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/parser.h"
#include "ortune/audio_reader.h"

namespace ortune::cli {

struct Arguments;
struct Invocation;

struct SpeechArguments {
  [[nodiscard]] RawAudio raw() const;

  TranscribeOptions options;
  std::vector<std::string> decoder_providers;
  std::optional<int> sample_rate;
  std::optional<int> channels;
  std::optional<SampleFormat> sample_format;
  std::optional<TranscriptFormat> format;
};

/// How a Whisper model is loaded and prompted, and how raw audio is read.
void add_speech_flags(const Flags& command, SpeechArguments& speech);
/// Those of `transcribe` alone.
void add_transcript_flags(const Flags& command, Arguments& args);

/// What those flags give, with what `ortune.toml` says about the decoder.
TranscribeOptions transcribe_options(const Invocation& call, const SpeechModules& modules);

}  // namespace ortune::cli
