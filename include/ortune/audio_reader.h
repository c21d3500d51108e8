#pragma once

// Audio files and transcripts. These are part of `ortune::io`, so the core library needs no codec.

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

/// The layout of raw PCM: samples without a header, with the channels interleaved.
struct RawAudio {
  int rate = kSampleRate;
  int channels = 1;
  SampleFormat format = SampleFormat::s16;
};

/// Whether the path has the extension of an audio, video or raw PCM file.
ORTUNE_API bool is_audio_file(const std::filesystem::path& path);

/// Decodes any format that FFmpeg supports to mono at kSampleRate, in constant memory. It can be
/// passed to a Transcriber as an AudioSource. Copies share one read position. The first reader in a
/// process loads FFmpeg's libraries and sets their log callback.
class ORTUNE_API AudioReader {
 public:
  /// `-` is standard input. The format is detected from the content. `raw` describes the samples of
  /// a `.raw` or `.pcm` file, or of a pipe without a header.
  AudioReader(const Context& context, const std::filesystem::path& path, const RawAudio& raw = {});

  /// Reads a file's content from memory, which must outlive the reader. Errors call it `name`.
  AudioReader(const Context& context, std::span<const std::byte> content, const std::string& name);

  /// Waits for at least one sample, and returns how many it wrote; 0 at the end.
  std::size_t operator()(std::span<float> samples) const;
  /// Reads the remaining samples, up to `most` of them.
  [[nodiscard]] std::vector<float> read_all(std::optional<std::size_t> most = {}) const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

enum class TranscriptFormat {
  text,  ///< One segment per line.
  /// One line: `{"segments": [{"start", "end", "text"}], "text", "language", "seconds", "loops"}`,
  /// and `words` if they were asked for.
  json,
  srt,  ///< Like `vtt`, it cuts a long segment into cues by its words, if it has them.
  vtt,
};

/// The format's name. It is also the usual file extension, except that `text` uses `txt`.
ORTUNE_API std::string_view to_string(TranscriptFormat format) noexcept;

ORTUNE_API std::string format_transcript(const Transcript& transcript, TranscriptFormat format);

/// Writes segments as they arrive. An output file appears atomically when finish() is called.
class ORTUNE_API TranscriptWriter {
 public:
  /// `-` is standard output.
  TranscriptWriter(const std::filesystem::path& path, TranscriptFormat format);
  /// A draft is passed over.
  void append(const Segment& segment);
  /// Appends the segments of `transcript`, if it has any, and completes the output.
  void finish(const Transcript& transcript);

 private:
  friend std::string format_transcript(const Transcript& transcript, TranscriptFormat format);
  explicit TranscriptWriter(TranscriptFormat format);

  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace ortune
