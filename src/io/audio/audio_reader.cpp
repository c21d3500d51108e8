#include "ortune/audio_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/copy.h"
#include "base/files.h"
#include "io/audio/sound_decoder.h"
#include "io/paths.h"

namespace ortune {
namespace {

constexpr std::size_t kBlockSamples = 4096;

bool is_raw(const fs::path& path) {
  return extension_of(path) == ".raw" || extension_of(path) == ".pcm";
}

/// TypeScript uses the same extensions, so look for the sync byte that starts each MPEG-TS packet.
bool is_transport_stream(const fs::path& path) {
  if (extension_of(path) != ".ts" && extension_of(path) != ".mts") return false;
  std::array<char, 400> start{};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  const auto marks = [&](std::size_t first, std::size_t step) {
    return start[first] == 'G' && start[first + step] == 'G' && start[first + (2 * step)] == 'G';
  };
  return marks(0, 188) || marks(4, 192);
}

AudioBytes open_audio(const Context& context, const fs::path& path) {
  if (path == "-") {
    return AudioBytes::of_pipe(context, platform::File::standard_input(), "standard input");
  }
  std::string name = fmt::format("`{}`", path.string());
  if (is_folder(path)) {
    AudioBytes::of_memory(context, {}, name).reject("it is a folder", "name a file in it");
  }
  if (is_file(path)) return AudioBytes::of_file(context, path, std::move(name));
  return AudioBytes::of_pipe(context, platform::File::open(path), std::move(name));
}

}  // namespace

bool is_audio_file(const fs::path& path) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".3g2",  ".3ga",  ".3gp", ".3gpp", ".aac",  ".ac3",  ".aif", ".aifc", ".aiff", ".amr",
       ".ape",  ".asf",  ".au",  ".avi",  ".awb",  ".caf",  ".dss", ".dts",  ".eac3", ".flac",
       ".flv",  ".m2ts", ".m4a", ".m4b",  ".m4r",  ".m4v",  ".mka", ".mkv",  ".mov",  ".mp2",
       ".mp3",  ".mp4",  ".mpa", ".mpeg", ".mpg",  ".mpga", ".mxf", ".oga",  ".ogg",  ".ogv",
       ".opus", ".qta",  ".ra",  ".rf64", ".rm",   ".snd",  ".sph", ".spx",  ".tta",  ".vob",
       ".voc",  ".w64",  ".wav", ".wave", ".weba", ".webm", ".wma", ".wmv",  ".wv"});
  return is_raw(path) || is_transport_stream(path) ||
         std::ranges::count(kExtensions, extension_of(path)) > 0;
}

struct AudioReader::Impl {
  Impl(AudioBytes opened, const std::optional<RawAudio>& raw)
      : bytes(std::move(opened)), decoder(std::in_place, bytes, raw) {}

  /// Leaves `pending` empty only at the end.
  void refill() {
    block.clear();
    while (block.empty() && decoder) {
      if (decoder->decode(block)) continue;
      if (decoder->skip_to_joined()) {
        decoder.emplace(bytes, std::nullopt);
      } else {
        decoder.reset();
      }
    }
    if (block.empty() && !started) {
      bytes.reject("it holds no samples", "check how it was recorded or copied");
    }
    started = true;
    pending = block;
  }

  AudioBytes bytes;
  std::optional<SoundDecoder> decoder;
  std::vector<float> block;
  std::span<const float> pending;
  bool started = false;
};

AudioReader::AudioReader(const Context& context, const fs::path& path, const RawAudio& raw) {
  AudioBytes bytes = open_audio(context, path);
  const bool may_be_raw = is_raw(path) || !bytes.size();
  impl_ = std::make_shared<Impl>(std::move(bytes), may_be_raw ? std::optional(raw) : std::nullopt);
}

AudioReader::AudioReader(const Context& context, std::span<const std::byte> content,
                         const std::string& name)
    : impl_(std::make_shared<Impl>(AudioBytes::of_memory(context, text_of(content), name),
                                   std::nullopt)) {}

std::size_t AudioReader::operator()(std::span<float> samples) const {
  if (samples.empty()) return 0;
  if (impl_->pending.empty()) impl_->refill();
  const std::size_t count = std::min(samples.size(), impl_->pending.size());
  copy_block(impl_->pending.first(count), samples.begin());
  impl_->pending = impl_->pending.subspan(count);
  return count;
}

std::vector<float> AudioReader::read_all(std::optional<std::size_t> most) const {
  std::vector<float> samples;
  while (true) {
    const std::size_t had = samples.size();
    samples.resize(std::min(had + kBlockSamples, most.value_or(had + kBlockSamples)));
    samples.resize(had + (*this)(std::span(samples).subspan(had)));
    if (samples.size() == had) return samples;
  }
}

}  // namespace ortune
