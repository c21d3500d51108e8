#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "io/audio/container.h"

namespace ortune {

/// Decodes a file's sound, averages its channels and resamples it to kSampleRate.
class SoundDecoder {
 public:
  /// As for Container.
  SoundDecoder(AudioBytes& bytes, const std::optional<RawAudio>& raw);

  /// Appends the next piece, which may be empty. Returns false if that was the last.
  bool decode(std::vector<float>& samples);
  [[nodiscard]] bool skip_to_joined() const { return container_.skip_to_joined(); }

 private:
  void open_codec();
  void feed();
  [[nodiscard]] bool is_within_tags(const AVPacket& packet);
  void note_fault(const std::string& reason);
  void update_resampler(std::vector<float>& samples);
  /// A null `frame` drains the resampler.
  void resample(const AVFrame* frame, std::vector<float>& samples);

  AudioBytes& bytes_;
  Container container_;
  FfmpegOwned<AVCodecContext> codec_;
  FfmpegOwned<AVFrame> frame_;
  FfmpegOwned<SwrContext> resampler_;
  std::tuple<int, int, int> layout_;  ///< The resampler's rate, channels and sample format.
  double seconds_ = 0;
  /// A captured stream starts and ends mid-packet, so errors in the first and last are ignored.
  std::size_t packets_ = 0;
  std::string fault_;
  std::size_t position_ = 0;  ///< A byte offset in the packet data, like the next two.
  std::size_t tags_end_ = 0;
  std::size_t resync_end_ = 0;
};

}  // namespace ortune
