#pragma once

// The little of a file's structure that ortune reads itself: where FFmpeg would lose sound without
// a word, or report a fault in a whole file.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "io/audio/audio_bytes.h"

namespace ortune {

/// Gives the header and the samples of one WAV file. A recorder that died has left too small a
/// length, and one that writes to a pipe has put none; the samples then go on to the end.
class WavExtent {
 public:
  /// Nothing unless a WAV file starts at the position of `bytes`, which must outlive the result.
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

/// Throws if a seekable file is cut short, or has another joined to it that FFmpeg would leave out.
/// Leaves the position as it was.
void check_extent(AudioBytes& bytes);

/// The length of the ID3 and APE tags that `bytes` start with. They may go on beyond `bytes`.
std::size_t length_of_tags(std::string_view bytes);

}  // namespace ortune
