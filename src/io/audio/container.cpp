#include "io/audio/container.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/strings.h"

namespace ortune {
namespace {

constexpr int kLowestRate = 2'000;
constexpr int kHighestRate = 768'000;
constexpr int kMostChannels = 64;

/// How many seconds shorter than declared a file may be, to allow for codec delay.
constexpr double kLengthSlack = 0.25;

/// Playlist formats refer to other files or URLs, and some open them without calling `io_open`.
bool refers_elsewhere(const AVInputFormat& format) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"avisynth", "concat", "dash", "hls", "imf", "sdp", "vapoursynth", "vobsub"});
  return (format.flags & AVFMT_NOFILE) != 0 || std::ranges::count(kNames, format.name) > 0;
}

int refuse_to_open(AVFormatContext* /*format*/, AVIOContext** /*opened*/, const char* /*url*/,
                   int /*flags*/, AVDictionary** /*options*/) {
  return AVERROR(EPERM);
}

/// Raw samples can resemble any format, so only a confident match counts.
bool has_header(AudioBytes& bytes) {
  constexpr std::size_t kProbed = 16'384;  // Half a second of live audio.
  std::string head(bytes.peek(kProbed));
  if (head.starts_with("ID3")) return true;  // The tag may be longer than that.
  const auto size = static_cast<int>(head.size());
  head.append(AVPROBE_PADDING_SIZE, '\0');
  const AVProbeData probe{
      .filename = "", .buf = reinterpret_cast<unsigned char*>(head.data()), .buf_size = size};
  int score = 0;
  const AVInputFormat* format = ffmpeg().av_probe_input_format3(&probe, 1, &score);
  if (format == nullptr) return false;
  // These formats score no higher when a stream starts in the middle of a frame.
  constexpr auto kStreams = std::to_array<std::string_view>({"aac", "ac3", "eac3", "loas", "mp3"});
  const bool is_stream = std::ranges::count(kStreams, format->name) > 0;
  return score >= (is_stream ? AVPROBE_SCORE_RETRY : AVPROBE_SCORE_EXTENSION);
}

/// A whitelist of all audio codecs, so that probing a file's tracks decodes no video.
std::string audio_codecs() {
  std::string names;
  void* cursor = nullptr;
  while (const AVCodec* codec = ffmpeg().av_codec_iterate(&cursor)) {
    if (codec->type == AVMEDIA_TYPE_AUDIO) names += fmt::format("{},", codec->name);
  }
  return names;
}

}  // namespace

void check_layout(const AudioBytes& bytes, int rate, int channels) {
  if (rate >= kLowestRate && rate <= kHighestRate && channels >= 1 && channels <= kMostChannels) {
    return;
  }
  bytes.reject(
      fmt::format("it is declared to have {} at {} Hz", counted(channels, "channel"), rate),
      fmt::format("ortune reads 1 to {} channels, at {} to {} Hz", kMostChannels, kLowestRate,
                  kHighestRate));
}

Container::Container(AudioBytes& bytes, const std::optional<RawAudio>& raw)
    : bytes_(bytes), wav_(WavExtent::find(bytes)) {
  if (bytes.peek(1).empty()) bytes.reject("it is empty", "check how it was made or copied");
  packet_ = ffmpeg_owned(ffmpeg().av_packet_alloc());
  const FfmpegLog quiet;
  if (wav_) {
    open_samples("wav", {{"ignore_length", "1"}});
  } else if (raw && !has_header(bytes)) {
    constexpr std::array kFormats{"u8", "s16le", "s24le", "s32le", "f32le"};
    check_layout(bytes, raw->rate, raw->channels);
    open_samples(kFormats.at(static_cast<std::size_t>(raw->format)),
                 {{"sample_rate", std::to_string(raw->rate)},
                  {"ch_layout", fmt::format("{}C", raw->channels)}});
  } else {
    open_file();
  }
}

void Container::open_samples(const char* format, Options options) {
  // FFmpeg would otherwise buffer seconds of live audio to look for a codec inside the samples.
  header_only_ = wav_ && !bytes_.size();
  if (header_only_) options.insert({{"max_probe_packets", "1"}, {"max_size", "1024"}});
  connect(false);
  open(*ffmpeg().av_find_input_format(format), std::move(options));
  header_only_ = false;
  input_->eof_reached = 0;
}

void Container::open_file() {
  bytes_.save_pipe();
  connect(true);
  const AVInputFormat* format = nullptr;
  const int probed = ffmpeg().av_probe_input_buffer2(input_.get(), &format, "", nullptr, 0, 0);
  rethrow_failure();
  if (probed < 0) {
    bytes_.reject("it is in no audio format that FFmpeg knows",
                  "pass a recording or a video; raw samples need a pipe, or a name in `.raw`");
  }
  if (refers_elsewhere(*format)) {
    bytes_.reject(fmt::format("it is a list of other files or addresses ({})", format->name),
                  "ortune opens only what it is given; pass the recordings themselves");
  }
  check_extent(bytes_);
  open(*format, {{"codec_whitelist", audio_codecs()}});

  const FfmpegLog log(format_.get());
  const int status = ffmpeg().avformat_find_stream_info(format_.get(), nullptr);
  rethrow_failure();
  track_ = ffmpeg().av_find_best_stream(format_.get(), AVMEDIA_TYPE_AUDIO, -1, -1, nullptr, 0);
  if (status < 0 || log.has_error()) {
    bytes_.reject_broken(fmt::format("it is damaged or cut short: {}", log.reason(status)));
  }
  if (track_ < 0) bytes_.reject("it has no sound track", "pass a recording, or a video with sound");
}

void Container::connect(bool seekable) {
  constexpr int kBuffer = 32'768;
  auto* buffer = static_cast<unsigned char*>(ffmpeg().av_malloc(kBuffer));
  if (buffer == nullptr) throw std::bad_alloc();
  input_ = ffmpeg_owned(ffmpeg().avio_alloc_context(buffer, kBuffer, 0, this, read, nullptr,
                                                    seekable ? seek : nullptr));
}

void Container::open(const AVInputFormat& format, Options options) {
  options.insert({{"protocol_whitelist", "none"}, {"format_whitelist", format.name}});
  AVFormatContext* opened = ffmpeg_owned(ffmpeg().avformat_alloc_context()).release();
  opened->pb = input_.get();
  opened->io_open = refuse_to_open;
  AVDictionary* dictionary = nullptr;
  for (const auto& [key, value] : options) {
    ffmpeg().av_dict_set(&dictionary, key.c_str(), value.c_str(), 0);
  }
  const FfmpegLog log;
  const int status = ffmpeg().avformat_open_input(&opened, "", &format, &dictionary);
  const FfmpegOwned<AVDictionary> unused(dictionary);
  format_.reset(opened);
  rethrow_failure();
  if (status < 0) {
    bytes_.reject_broken(fmt::format("it is damaged or cut short: {}", log.reason(status)));
  }
}

const AVPacket* Container::next() {
  while (true) {
    ffmpeg().av_packet_unref(packet_.get());
    const FfmpegLog log(format_.get());
    const int status = ffmpeg().av_read_frame(format_.get(), packet_.get());
    rethrow_failure();
    const bool ended = status == AVERROR_EOF || (status < 0 && input_->eof_reached != 0);
    const double end = status < 0 ? reached_ : end_of_packet();
    // Most demuxers skip damaged data and only log an error. They also log one for the header of a
    // concatenated file, which is recognised by the timestamps starting again.
    const bool restarted = end < kLengthSlack && reached_ > kLengthSlack;
    if ((log.has_error() && !restarted) || (status < 0 && !ended)) {
      bytes_.reject_broken(
          fmt::format("it is damaged or cut short at {:.1f} s: {}", reached_, log.reason(status)));
    }
    if (ended) {
      check_length();
      return nullptr;
    }
    reached_ = std::max(reached_, end);
    if (packet_->stream_index == track_) return packet_.get();
  }
}

double Container::end_of_packet() const {
  const std::int64_t start = packet_->pts == AV_NOPTS_VALUE ? packet_->dts : packet_->pts;
  if (start == AV_NOPTS_VALUE) return reached_;
  return (static_cast<double>(start) + static_cast<double>(packet_->duration)) *
         av_q2d(format_->streams[packet_->stream_index]->time_base);
}

void Container::check_length() const {
  // Other durations are estimates, as is that of an AVI file that was written to a pipe.
  if (format_->duration_estimation_method != AVFMT_DURATION_FROM_STREAM || is_format("avi")) return;
  // A video track or a chapter may be longer than the audio.
  const AVStream& sound = track();
  const double declared = sound.duration == AV_NOPTS_VALUE
                              ? static_cast<double>(format_->duration) / AV_TIME_BASE
                              : static_cast<double>(sound.duration) * av_q2d(sound.time_base);
  if (reached_ + kLengthSlack >= declared) return;
  if (reached_ == 0) {
    bytes_.reject("it is cut short before its first sample, or its samples lie in another file",
                  "copy it again, or save it as one self-contained file");
  }
  bytes_.reject_broken(fmt::format("it is cut short: it ends at {:.1f} s, and should last {:.1f} s",
                                   reached_, declared));
}

bool Container::skip_to_joined() const {
  if (!wav_) return false;
  wav_->skip_rest();
  return bytes_.peek(4) == "RIFF";
}

void Container::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

int Container::read(void* opaque, std::uint8_t* buffer, int size) {
  auto& self = *static_cast<Container*>(opaque);
  try {
    const std::span room(reinterpret_cast<char*>(buffer), static_cast<std::size_t>(size));
    if (self.wav_ && self.header_only_ && self.bytes_.position() >= self.wav_->samples_start()) {
      return AVERROR_EOF;
    }
    const std::size_t count = self.wav_ ? self.wav_->read(room) : self.bytes_.read(room);
    return count > 0 ? static_cast<int>(count) : AVERROR_EOF;
  } catch (...) {
    self.failure_ = std::current_exception();
    return AVERROR_EXIT;
  }
}

std::int64_t Container::seek(void* opaque, std::int64_t offset, int whence) {
  AudioBytes& bytes = static_cast<Container*>(opaque)->bytes_;
  if (whence == AVSEEK_SIZE) return static_cast<std::int64_t>(bytes.size().value_or(0));
  if (whence != SEEK_SET || offset < 0) return AVERROR(EINVAL);
  bytes.seek(offset);
  return offset;
}

}  // namespace ortune
