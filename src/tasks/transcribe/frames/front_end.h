#pragma once

#include "media/audio/nemo_mel.h"
#include "tasks/transcribe/speech_model.h"

namespace ortune {

/// What the encoder of a transducer or a CTC model takes: NeMo's spectrogram, or else wav2vec2's
/// plain samples.
class FrontEnd {
 public:
  /// Throws if the graph's inputs are neither, or its files declare other features.
  explicit FrontEnd(const Model& encoder);

  [[nodiscard]] Tensors feed(std::span<const float> samples) const;
  [[nodiscard]] bool takes_samples() const { return !mel_; }
  /// The samples that each of the encoder's frames stands for, if it gives so many for these.
  [[nodiscard]] std::size_t frame_size(std::size_t samples, std::size_t frames) const;
  /// For the fingerprint.
  [[nodiscard]] std::string_view describe() const { return normalised_ ? "normalised" : "plain"; }

 private:
  void read_nemo();
  void read_wav2vec2();

  Model encoder_;
  std::optional<NemoMel> mel_;
  bool normalised_ = true;
  std::size_t declared_frame_ = 0;
};

}  // namespace ortune
