#pragma once

// Audio files and transcripts. These are in `ortune::io`, so that the core library needs no codec.

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/transcriber.h"

namespace ortune {

/// Little-endian.
enum class SampleFormat { u8, s16, s24, s32, f32 };

/// Samples with no header, their channels interleaved.
struct RawAudio {
  int rate = kSampleRate;
  int channels = 1;
  SampleFormat format = SampleFormat::s16;
};

/// Whether the name ends as those of recordings, videos or raw PCM files do.
ORTUNE_API bool is_audio_file(const std::filesystem::path& path);

/// Reads whatever FFmpeg does as a Transcriber takes it: mixed to mono and resampled to
/// kSampleRate, in constant memory. It is an AudioSource, and copies share their position. Errors
/// name the file. The first one loads FFmpeg's libraries and sets their log callback.
class ORTUNE_API AudioReader {
 public:
  /// `-` is standard input. The format is told by the content. `raw` describes a pipe that has no
  /// header, and any `.raw` or `.pcm` file.
  AudioReader(const Context& context, const std::filesystem::path& path, const RawAudio& raw = {});

  /// The content of a file, which must outlive the reader. `name` is for errors.
  AudioReader(const Context& context, std::span<const std::byte> content, const std::string& name);

  /// Waits for at least one sample, and returns how many it wrote; 0 at the end.
  std::size_t operator()(std::span<float> samples) const;
  /// What is left, up to `most` samples.
  [[nodiscard]] std::vector<float> read_all(std::optional<std::size_t> most = {}) const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

enum class TranscriptFormat {
  text,  ///< A segment a line.
  /// One line: `{"segments": [{"start", "end", "text"}], "text", "language", "seconds", "loops"}`.
  json,
  srt,
  vtt,
};

/// Also the usual extension, but for `txt`.
ORTUNE_API std::string_view to_string(TranscriptFormat format) noexcept;

ORTUNE_API std::string format_transcript(const Transcript& transcript, TranscriptFormat format);

/// Writes segments as they come. A file appears, whole, only when finished.
class ORTUNE_API TranscriptWriter {
 public:
  /// `-` is standard output.
  TranscriptWriter(const std::filesystem::path& path, TranscriptFormat format);
  void append(const Segment& segment);
  /// Appends any segments that `transcript` has, too.
  void finish(const Transcript& transcript);

 private:
  friend std::string format_transcript(const Transcript& transcript, TranscriptFormat format);
  explicit TranscriptWriter(TranscriptFormat format);

  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace ortune
