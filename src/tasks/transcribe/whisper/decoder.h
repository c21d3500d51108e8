#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/engine.h"
#include "tasks/transcribe/whisper/speech_spec.h"

namespace ortune {

/// The encoder's output for one window: on the host, or else a row of a value on the device.
struct EncodedAudio {
  Tensor hidden;
  DeviceTensor batch;
  std::int32_t row = 0;
};

/// The windows that are being decoded together, with their keys and values.
class DecoderRows {
 public:
  struct Opening {
    std::vector<Token> prompt;
    const EncodedAudio* audio;

    friend bool operator==(const Opening&, const Opening&) = default;
  };

  DecoderRows() = default;
  DecoderRows(const DecoderRows&) = delete;
  DecoderRows& operator=(const DecoderRows&) = delete;
  virtual ~DecoderRows() = default;

  /// Starts a row for each opening, in the place of any earlier rows. The prompts are equally long.
  /// Gives float32 `[rows, 2, vocabulary]`: the logits after the prompt's token `at`, and after its
  /// last.
  virtual Tensor start(std::span<const Opening> openings, std::size_t at) = 0;
  /// Adds a token to each row, and gives each row's values for Logits. They are summaries only if
  /// `summaries_do`, and they last until the next call.
  virtual std::vector<std::span<float>> step(std::span<const Token> tokens, bool summaries_do) = 0;
  /// The last row takes its place.
  virtual void drop(std::size_t row) = 0;
};

/// Whisper's decoder graphs, loaded. Safe to call from several threads, each with its own rows.
class WhisperDecoder {
 public:
  WhisperDecoder() = default;
  WhisperDecoder(const WhisperDecoder&) = delete;
  WhisperDecoder& operator=(const WhisperDecoder&) = delete;
  virtual ~WhisperDecoder() = default;

  /// For up to `most` windows at a time.
  [[nodiscard]] virtual std::unique_ptr<DecoderRows> make_rows(std::size_t most) const = 0;
  /// Whether it can take the encoder's output where that leaves it on its device.
  [[nodiscard]] virtual bool reads_from(const Engine& /*encoder*/) const { return false; }
};

}  // namespace ortune
