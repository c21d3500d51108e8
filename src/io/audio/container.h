#pragma once

#include <exception>
#include <map>
#include <optional>
#include <string>

#include "io/audio/audio_bytes.h"
#include "io/audio/framing.h"
#include "io/libraries/ffmpeg.h"
#include "ortune/audio_reader.h"

namespace ortune {

/// Demuxes one audio track. FFmpeg can read only `bytes`, and cannot open other files. Raw audio
/// and WAV are streamed; a pipe in any other format is first saved to a temporary file.
class Container {
 public:
  /// With `raw`, content without a header is read as raw PCM. `bytes` must outlive the container.
  Container(AudioBytes& bytes, const std::optional<RawAudio>& raw);
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;

  /// The next packet, valid until the next call; null at the end. Throws if the file is damaged.
  const AVPacket* next();
  /// Complete once there has been a packet.
  [[nodiscard]] const AVStream& track() const { return *format_->streams[track_]; }
  [[nodiscard]] bool is_format(std::string_view name) const {
    return format_->iformat->name == name;
  }
  /// At the end of the audio, moves to a concatenated WAV file. Returns whether there is one.
  [[nodiscard]] bool skip_to_joined() const;

 private:
  using Options = std::map<std::string, std::string>;

  void open_samples(const char* format, Options options);
  void open_file();
  void connect(bool seekable);
  void open(const AVInputFormat& format, Options options);
  [[nodiscard]] double end_of_packet() const;
  void check_length() const;
  void rethrow_failure() const;

  static int read(void* opaque, std::uint8_t* buffer, int size);
  static std::int64_t seek(void* opaque, std::int64_t offset, int whence);

  AudioBytes& bytes_;
  std::optional<WavExtent> wav_;
  bool header_only_ = false;
  std::exception_ptr failure_;  ///< What a callback threw.
  FfmpegOwned<AVIOContext> input_;
  FfmpegOwned<AVFormatContext> format_;
  FfmpegOwned<AVPacket> packet_;
  int track_ = 0;
  double reached_ = 0;  ///< The latest time of any track, in seconds.
};

/// Throws for an implausible rate or channel count, which could make a small file take days.
void check_layout(const AudioBytes& bytes, int rate, int channels);

}  // namespace ortune
