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

/// Takes the packets of one sound track out of a file. FFmpeg is given `bytes` and can open nothing
/// else. Raw audio and WAV are read as they arrive; a pipe with anything else is saved first.
class Container {
 public:
  /// With `raw`, content that has no header is taken for such samples. `bytes` must outlive it.
  Container(AudioBytes& bytes, const std::optional<RawAudio>& raw);
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;
  ~Container() = default;

  /// It lasts until the next call. Null at the end; throws if the file is damaged or cut short.
  const AVPacket* next();
  /// Complete once there has been a packet.
  [[nodiscard]] const AVStream& track() const { return *format_->streams[track_]; }
  [[nodiscard]] bool is_format(std::string_view name) const {
    return format_->iformat->name == name;
  }
  /// At the end: moves on to a WAV file that is joined to this one, if there is one.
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

/// Throws for a layout that no real recording has, and that could turn a small file into days of
/// work.
void check_layout(const AudioBytes& bytes, int rate, int channels);

}  // namespace ortune
