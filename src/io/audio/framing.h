#pragma once

// The parts of a file's structure that ortune parses itself. Without them, FFmpeg would silently
// drop audio or report an error for a valid file.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "io/audio/audio_bytes.h"

namespace ortune {

/// Reads the header and samples of one WAV file. A crashed recorder leaves too small a length, and
/// one that writes to a pipe leaves none. In both cases the samples are read to the end.
class WavExtent {
 public:
  /// Returns nullopt unless a WAV file starts at the position of `bytes`, which must outlive it.
  static std::optional<WavExtent> find(AudioBytes& bytes);

  /// 0 at the end of the samples. Throws if they are cut short.
  std::size_t read(std::span<char> buffer);
  [[nodiscard]] std::uint64_t samples_start() const { return samples_start_; }
  /// Moves past the chunks that follow the samples.
  void skip_rest() const { bytes_->seek(std::max(bytes_->position(), file_end_)); }

 private:
  explicit WavExtent(AudioBytes& bytes) : bytes_(&bytes) {}
  [[nodiscard]] bool samples_go_on() const;

  AudioBytes* bytes_;
  std::uint64_t samples_start_ = 0;
  std::optional<std::uint64_t> samples_end_;
  std::uint64_t file_end_ = 0;
};

/// Throws if a seekable file is truncated, or is followed by another that FFmpeg would ignore. Does
/// not change the position.
void check_extent(AudioBytes& bytes);

/// The length of the ID3 and APE tags that `bytes` start with. They may go on beyond `bytes`.
std::size_t length_of_tags(std::string_view bytes);

}  // namespace ortune
