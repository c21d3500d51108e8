#include "ortune/audio_reader.h"

#include <fmt/format.h>
#include <samplerate.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/copy.h"
#include "io/audio/frames.h"
#include "io/extension.h"

namespace ortune {
namespace {

namespace fs = std::filesystem;

// A header beyond these is damaged, and would turn a small file into days of work.
constexpr int kLowestRate = 2'000;
constexpr int kHighestRate = 768'000;
constexpr int kMostChannels = 256;

constexpr std::size_t kBlockFrames = 4096;

bool is_raw(const fs::path& path) {
  return extension_of(path) == ".raw" || extension_of(path) == ".pcm";
}

Frames open_frames(const Context& context, const fs::path& path, const std::string& name,
                   const RawAudio& raw) {
  if (path == "-") return decode_stream(context, platform::File::standard_input(), name, raw);
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) reject_audio(name, "it is a folder", "name a file in it");
  platform::File file = platform::File::open(path);
  return is_raw(path) || fs::is_other(path, ignored)
             ? decode_stream(context, std::move(file), name, raw)
             : decode_file(context, std::move(file), name);
}

}  // namespace

void reject_audio(const std::string& name, std::string cause, std::string hint) {
  throw Error(ErrorCode::invalid_input, fmt::format("cannot read {} as audio", name),
              std::move(cause), std::move(hint));
}

bool is_audio_file(const fs::path& path) {
  constexpr std::array kExtensions{".wav",  ".wave", ".flac", ".ogg", ".oga",
                                   ".opus", ".mp3",  ".aif",  ".aiff"};
  return is_raw(path) || std::ranges::count(kExtensions, extension_of(path)) > 0;
}

struct AudioReader::Impl {
  Impl(std::string called, Frames opened) : name(std::move(called)), frames(std::move(opened)) {
    if (frames.rate < kLowestRate || frames.rate > kHighestRate || frames.channels < 1 ||
        frames.channels > kMostChannels) {
      reject_audio(name,
                   fmt::format("it is said to have {} at {} Hz",
                               counted(frames.channels, "channel"), frames.rate),
                   fmt::format("ortune reads 1 to {} channels, at {} to {} Hz", kMostChannels,
                               kLowestRate, kHighestRate));
    }
    block.resize(kBlockFrames * frames.channels);
    if (frames.rate == kSampleRate) return;
    // It keeps the spectrum flat up to 7.2 kHz, above which speech has next to nothing.
    int error = 0;
    resampler.reset(src_new(SRC_SINC_MEDIUM_QUALITY, 1, &error));
    if (!resampler) throw std::bad_alloc();
  }

  /// Makes `pending` the next block, in mono.
  void refill() {
    const std::size_t count = frames.read(block);
    const auto channels = static_cast<std::size_t>(frames.channels);
    for (std::size_t frame = 0; frame < count; ++frame) {
      const auto samples = std::span(block).subspan(frame * channels, channels);
      block[frame] = std::reduce(samples.begin(), samples.end()) / static_cast<float>(channels);
      if (!(std::abs(block[frame]) <= kLoudestSample / 4)) {
        reject_audio(name, fmt::format("one of its samples is {}", block[frame]),
                     "it is damaged, or its samples are not in the format that was given");
      }
    }
    if (count == 0 && !started) {
      reject_audio(name, "it holds no samples", "check how it was recorded or copied");
    }
    started = true;
    ended = count == 0;
    pending = std::span(block).first(count);
  }

  std::size_t convert(std::span<float> samples) {
    std::size_t used = std::min(samples.size(), pending.size());
    std::size_t made = used;
    if (resampler) {
      SRC_DATA data{.data_in = pending.data(),
                    .data_out = samples.data(),
                    .input_frames = static_cast<long>(pending.size()),
                    .output_frames = static_cast<long>(std::min(samples.size(), kBlockFrames)),
                    .end_of_input = ended ? 1 : 0,
                    .src_ratio = static_cast<double>(kSampleRate) / frames.rate};
      if (const int error = src_process(resampler.get(), &data)) {
        reject_audio(name, src_strerror(error), kConvertAudio);
      }
      used = data.input_frames_used;
      made = data.output_frames_gen;
    } else {
      copy_block(pending.first(used), samples.begin());
    }
    pending = pending.subspan(used);
    return made;
  }

  std::string name;
  Frames frames;
  std::vector<float> block;
  std::span<const float> pending;
  bool started = false;
  bool ended = false;
  std::unique_ptr<SRC_STATE, SRC_STATE* (*)(SRC_STATE*)> resampler{nullptr, src_delete};
};

AudioReader::AudioReader(const Context& context, const fs::path& path, const RawAudio& raw) {
  const std::string name = path == "-" ? "standard input" : fmt::format("`{}`", path.string());
  impl_ = std::make_shared<Impl>(name, open_frames(context, path, name, raw));
}

AudioReader::AudioReader(const Context& context, std::span<const std::byte> content,
                         const std::string& name)
    : impl_(std::make_shared<Impl>(name, decode_memory(context, content, name))) {}

std::size_t AudioReader::operator()(std::span<float> samples) const {
  if (samples.empty()) return 0;
  if (!impl_->started) impl_->refill();
  while (true) {
    const std::size_t made = impl_->convert(samples);
    if (made > 0 || impl_->ended) return made;
    if (impl_->pending.empty()) impl_->refill();
  }
}

std::vector<float> AudioReader::read_all(std::optional<std::size_t> most) const {
  std::vector<float> samples;
  while (true) {
    const std::size_t had = samples.size();
    samples.resize(std::min(had + kBlockFrames, most.value_or(had + kBlockFrames)));
    samples.resize(had + (*this)(std::span(samples).subspan(had)));
    if (samples.size() == had) return samples;
  }
}

}  // namespace ortune
