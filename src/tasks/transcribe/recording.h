#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "media/audio/activity.h"
#include "tasks/transcribe/hypothesis.h"

namespace ortune {

/// ClipOptions, resolved.
struct ClipRules {
  std::optional<Token> language;  ///< As in SpeechSpec.
  bool timestamps = false;
};

/// One clip on its way to text. It is decoded a window at a time, each starting where the last
/// whole segment ended, and only that window is in memory.
class Recording {
 public:
  using OnSegment = std::function<void(const Segment&)>;

  /// Without `on_segment`, the segments are kept in the transcript.
  Recording(const Context& context, const SpeechSpec& spec, AudioSource audio, OnSegment on_segment,
            const ClipRules& rules);

  /// Moves to the next window that may hold speech. False at the end of the audio.
  bool next_window();
  /// Takes the tokens of that window.
  void accept(const Hypothesis& hypothesis);

  /// Float32 `[1, bands, frames]`.
  [[nodiscard]] const Tensor& features() const { return features_; }
  [[nodiscard]] double window_seconds() const;
  [[nodiscard]] bool needs_timestamps() const;
  [[nodiscard]] Transcript finish();

  /// Unset until the first window with speech, if it is to be detected.
  std::optional<Token> language;

 private:
  void fill();
  void advance(std::size_t samples);
  void emit(std::span<const Token> tokens, std::size_t start, std::size_t end);
  /// Returns how far the segments reach.
  std::size_t emit_timed(std::span<const Token> tokens);

  std::optional<Token> given_language_;
  bool timestamps_;
  const Context& context_;
  const SpeechSpec& spec_;
  AudioSource audio_;
  OnSegment on_segment_;
  std::optional<PauseDetector> pauses_;
  std::vector<float> samples_;  ///< The window, and a sample more if there is one.
  std::size_t window_ = 0;
  std::uint64_t offset_ = 0;
  bool ended_ = false;
  bool has_words_ = false;
  Tensor features_;
  Transcript transcript_;
};

/// `samples` must outlive it.
AudioSource source_of(std::span<const float> samples);

}  // namespace ortune
