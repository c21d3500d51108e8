#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/platform/file.h"
#include "ortune/audio_reader.h"

namespace ortune {

/// Audio at its own rate, with its channels interleaved.
struct Frames {
  int rate = 0;
  int channels = 0;
  /// Writes whole frames, and returns how many; 0 at the end.
  std::function<std::size_t(std::span<float>)> read;
};

// In all of these, `name` is what errors call the audio.

/// Any format that libsndfile knows. The file must be seekable.
Frames decode_file(const Context& context, platform::File file, const std::string& name);
Frames decode_memory(const Context& context, std::span<const std::byte> content,
                     const std::string& name);

/// Reads raw samples, or WAV, as they arrive. Other formats are first saved to a temporary file.
Frames decode_stream(const Context& context, platform::File file, const std::string& name,
                     const RawAudio& raw);

[[noreturn]] void reject_audio(const std::string& name, std::string cause, std::string hint);

inline constexpr const char* kConvertAudio =
    "pass WAV, FLAC, Ogg or MP3; `ffmpeg -i FILE out.wav` converts or repairs most others";

/// A program that writes to a pipe cannot know the length, and puts none or a huge one.
inline bool is_open_ended(std::uint64_t declared_bytes) {
  return declared_bytes == 0 || declared_bytes >= 0x7F00'0000;
}

}  // namespace ortune
