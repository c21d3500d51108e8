#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "base/files.h"
#include "io/audio/frames.h"

namespace ortune {
namespace {

constexpr std::size_t kChunk = std::size_t{1} << 16U;
constexpr std::size_t kLongestHeader = std::size_t{16} << 20U;

std::uint32_t little_endian(std::string_view bytes) {
  std::uint32_t value = 0;
  for (unsigned shift = 0; const char byte : bytes) {
    value |= std::uint32_t{static_cast<unsigned char>(byte)} << shift;
    shift += 8;
  }
  return value;
}

std::size_t width_of(SampleFormat format) {
  constexpr std::array<std::size_t, 5> kWidths{1, 2, 3, 4, 4};
  return kWidths.at(static_cast<std::size_t>(format));
}

float sample_of(std::string_view bytes, SampleFormat format) {
  constexpr std::uint32_t kTopBit = 0x8000'0000;
  std::uint32_t bits = little_endian(bytes) << (32 - (8 * bytes.size()));
  if (format == SampleFormat::f32) return std::bit_cast<float>(bits);
  if (format == SampleFormat::u8) bits ^= kTopBit;
  return static_cast<float>(static_cast<std::int32_t>(bits)) / static_cast<float>(kTopBit);
}

/// The body of a WAV file's `fmt ` chunk; nothing unless its samples are plain.
std::optional<RawAudio> raw_format_of(std::string_view body) {
  constexpr unsigned kFloats = 3;
  constexpr unsigned kExtensible = 0xFFFE;
  if (body.size() < 16) return std::nullopt;
  std::uint32_t codec = little_endian(body.substr(0, 2));
  if (codec == kExtensible && body.size() >= 26) codec = little_endian(body.substr(24, 2));
  const std::uint32_t bits = little_endian(body.substr(14, 2));
  const bool integers = codec == 1 && bits >= 8 && bits <= 32 && bits % 8 == 0;
  if (!integers && (codec != kFloats || bits != 32)) return std::nullopt;
  return RawAudio{static_cast<int>(little_endian(body.substr(4, 4))),
                  static_cast<int>(little_endian(body.substr(2, 2))),
                  integers ? static_cast<SampleFormat>((bits / 8) - 1) : SampleFormat::f32};
}

class Pipe {
 public:
  Pipe(Context context, platform::File file)
      : context_(std::move(context)), file_(std::move(file)) {}

  /// Waits for so many bytes, and gives fewer only at the end. They stay unread.
  std::string_view peek(std::size_t count) {
    while (bytes_.size() < count && !ended_) {
      const std::size_t had = bytes_.size();
      bytes_.resize(had + kChunk);
      const std::size_t length =
          file_.read(std::span(bytes_).subspan(had), [this] { context_.throw_if_cancelled(); });
      bytes_.resize(had + length);
      ended_ = length == 0;
    }
    return std::string_view(bytes_).substr(0, count);
  }

  /// Reads past the header of a WAV file whose samples are plain, and leaves any other unread.
  std::optional<RawAudio> read_wav_header() {
    std::optional<RawAudio> format;
    for (std::size_t at = 12; at < kLongestHeader && peek(at + 8).size() == at + 8;) {
      const std::string name = bytes_.substr(at, 4);
      const std::size_t size = little_endian(bytes_.substr(at + 4, 4));
      at += 8;
      if (name == "fmt ") format = raw_format_of(peek(at + std::min(size, kChunk)).substr(at));
      if (name == "data" && format) {
        bytes_.erase(0, at);
        if (!is_open_ended(size)) left_ = size;
        return format;
      }
      at += size + (size % 2);
    }
    return std::nullopt;
  }

  std::size_t read(std::span<float> samples, const RawAudio& raw) {
    const std::size_t width = width_of(raw.format);
    const std::size_t frame = width * raw.channels;
    if (left_ < frame) return 0;
    peek(frame);
    const std::size_t frames =
        std::min({samples.size() * width, bytes_.size(), static_cast<std::size_t>(left_)}) / frame;
    for (std::size_t at = 0; float& sample : samples.first(frames * raw.channels)) {
      sample = sample_of(std::string_view(bytes_).substr(at, width), raw.format);
      at += width;
    }
    bytes_.erase(0, frames * frame);
    left_ -= frames * frame;
    return frames;
  }

  void copy_to(const platform::File& file) {
    while (!peek(1).empty()) file.write(std::exchange(bytes_, {}));
  }

 private:
  Context context_;
  platform::File file_;
  std::string bytes_;
  bool ended_ = false;
  std::uint64_t left_ = std::numeric_limits<std::uint64_t>::max();
};

/// An MP3 file with no tag starts with a frame, whose mark is also a likely pair of raw samples. So
/// a second one must stand where the first ends.
bool starts_with_mp3_frames(Pipe& pipe) {
  constexpr std::array<std::size_t, 16> kNewRates{0,  8,  16, 24,  32,  40,  48,  56,
                                                  64, 80, 96, 112, 128, 144, 160, 0};
  constexpr std::array<std::size_t, 16> kOldRates{0,   32,  40,  48,  56,  64,  80,  96,
                                                  112, 128, 160, 192, 224, 256, 320, 0};
  constexpr std::array<std::size_t, 3> kFrequencies{44'100, 48'000, 32'000};
  const std::string head(pipe.peek(3));
  if (head.size() < 3 || (little_endian(head) & 0xE6FFU) != 0xE2FFU) return false;
  const std::uint32_t version = (little_endian(head) >> 11U) & 3U;
  const std::uint32_t rates = little_endian(head) >> 16U;
  const std::size_t kilobits = (version == 3 ? kOldRates : kNewRates).at(rates >> 4U);
  const std::size_t frequency = (rates >> 2U) & 3U;
  if (version == 1 || kilobits == 0 || frequency == 3) return false;
  const std::size_t size =
      ((version == 0 ? 288'000 : 144'000) * kilobits / kFrequencies.at(frequency)) +
      ((rates >> 1U) & 1U);
  const std::string_view both = pipe.peek(size + 2);
  return both.size() == size + 2 && both.ends_with(head.substr(0, 2));
}

bool has_header(Pipe& pipe) {
  const std::string head(pipe.peek(12));
  for (const char* mark : {"RIFF", "RF64", "FORM", "fLaC", "OggS", "ID3", "caff", ".snd",
                           "\x1A\x45\xDF\xA3" /* WebM */}) {
    if (head.starts_with(mark)) return true;
  }
  return head.find("ftyp") == 4 || starts_with_mp3_frames(pipe);
}

}  // namespace

Frames decode_stream(const Context& context, platform::File file, const std::string& name,
                     const RawAudio& raw) {
  const auto pipe = std::make_shared<Pipe>(context, std::move(file));
  std::optional<RawAudio> format = raw;
  if (has_header(*pipe)) format = pipe->peek(4) == "RIFF" ? pipe->read_wav_header() : std::nullopt;
  if (format) {
    return {format->rate, format->channels, [pipe, plain = *format](std::span<float> samples) {
              return pipe->read(samples, plain);
            }};
  }
  const auto scratch = std::make_shared<ScratchFolder>();
  const fs::path copy = scratch->path() / "audio";
  pipe->copy_to(platform::File::append(copy));
  Frames frames = decode_file(context, platform::File::open(copy), name);
  frames.read = [scratch, read = frames.read](std::span<float> samples) { return read(samples); };
  return frames;
}

}  // namespace ortune
