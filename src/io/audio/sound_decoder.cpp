#include "io/audio/sound_decoder.h"

#include <fmt/format.h>

#include <cmath>

namespace ortune {
namespace {

/// After a tag, the MP3 parser may need this many bytes to resynchronise.
constexpr std::size_t kResynchronising = 4096;
/// The MP3 decoder skips zeros as padding. A run of this many indicates a hole in the file.
constexpr std::size_t kShortestHole = 2048;

std::string_view content_of(const AVPacket& packet) {
  return {reinterpret_cast<const char*>(packet.data), static_cast<std::size_t>(packet.size)};
}

AVChannelLayout unnamed_channels(int count) {
  return {.order = AV_CHANNEL_ORDER_UNSPEC, .nb_channels = count};
}

}  // namespace

SoundDecoder::SoundDecoder(AudioBytes& bytes, const std::optional<RawAudio>& raw)
    : bytes_(bytes), container_(bytes, raw), frame_(ffmpeg_owned(ffmpeg().av_frame_alloc())) {}

bool SoundDecoder::decode(std::vector<float>& samples) {
  const FfmpegLog log;
  const int status =
      codec_ ? ffmpeg().avcodec_receive_frame(codec_.get(), frame_.get()) : AVERROR(EAGAIN);
  if (status == AVERROR(EAGAIN)) {
    feed();
  } else if (status == AVERROR_EOF) {
    resample(nullptr, samples);
    return false;
  } else if (status < 0) {
    note_fault(log.reason(status));
  } else {
    update_resampler(samples);
    resample(frame_.get(), samples);
    seconds_ += static_cast<double>(frame_->nb_samples) / frame_->sample_rate;
  }
  return true;
}

void SoundDecoder::open_codec() {
  const AVStream& track = container_.track();
  const AVCodecParameters& parameters = *track.codecpar;
  if (parameters.sample_rate > 0) {
    check_layout(bytes_, parameters.sample_rate, parameters.ch_layout.nb_channels);
  }
  const AVCodec* codec = ffmpeg().avcodec_find_decoder(parameters.codec_id);
  if (codec == nullptr) {
    bytes_.reject(fmt::format("this FFmpeg has no decoder for its codec ({})",
                              ffmpeg().avcodec_get_name(parameters.codec_id)),
                  "save it as WAV with the program that made it");
  }
  codec_ = ffmpeg_owned(ffmpeg().avcodec_alloc_context3(codec));
  const FfmpegLog log;
  int status = ffmpeg().avcodec_parameters_to_context(codec_.get(), &parameters);
  codec_->pkt_timebase = track.time_base;
  // Verify checksums only for FLAC, because many MP3 encoders write wrong ones.
  if (codec->id == AV_CODEC_ID_FLAC) codec_->err_recognition = AV_EF_CRCCHECK | AV_EF_EXPLODE;
  if (status >= 0) status = ffmpeg().avcodec_open2(codec_.get(), codec, nullptr);
  if (status < 0) bytes_.reject_broken(fmt::format("it is damaged: {}", log.reason(status)));
}

void SoundDecoder::feed() {
  const AVPacket* packet = container_.next();
  if (!codec_) open_codec();
  if (packet == nullptr) {
    ffmpeg().avcodec_send_packet(codec_.get(), nullptr);
    return;
  }
  if (packet->size == 0) return;
  if (!fault_.empty()) bytes_.reject_broken(fault_);
  ++packets_;
  if (container_.is_format("mp3")) {
    if (is_within_tags(*packet)) return;
    const std::string_view content = content_of(*packet);
    if (content.size() > kShortestHole && content.find_first_not_of('\0') >= kShortestHole) {
      note_fault("a stretch of it is blank");
    }
  }
  const FfmpegLog log;
  const int status = ffmpeg().avcodec_send_packet(codec_.get(), packet);
  if (status < 0) note_fault(log.reason(status));
  // FFmpeg is not told where WAV samples end, so it takes their last block for incomplete.
  if ((packet->flags & AV_PKT_FLAG_CORRUPT) != 0 && !container_.is_format("wav")) {
    note_fault("a packet is incomplete");
  }
}

bool SoundDecoder::is_within_tags(const AVPacket& packet) {
  const std::size_t start = position_;
  position_ += packet.size;
  if (const std::size_t length = length_of_tags(content_of(packet)); length > 0) {
    tags_end_ = start + length;
    resync_end_ = tags_end_ + kResynchronising;
  }
  return start < tags_end_;
}

void SoundDecoder::note_fault(const std::string& reason) {
  if (packets_ == 1 || position_ < resync_end_ || !fault_.empty()) return;
  fault_ = fmt::format("it is damaged at {:.1f} s: {}", seconds_, reason);
}

void SoundDecoder::update_resampler(std::vector<float>& samples) {
  const int channels = frame_->ch_layout.nb_channels;
  const std::tuple layout(frame_->sample_rate, channels, frame_->format);
  if (resampler_ && layout == layout_) return;
  check_layout(bytes_, frame_->sample_rate, channels);
  resample(nullptr, samples);

  AVChannelLayout from = unnamed_channels(channels);
  AVChannelLayout to = unnamed_channels(1);
  const std::vector<double> shares(channels, 1.0 / channels);
  const FfmpegLog log;
  SwrContext* made = nullptr;
  int status = ffmpeg().swr_alloc_set_opts2(&made, &to, AV_SAMPLE_FMT_FLT, kSampleRate, &from,
                                            static_cast<AVSampleFormat>(frame_->format),
                                            frame_->sample_rate, 0, nullptr);
  resampler_.reset(made);
  if (status >= 0 && channels > 1) status = ffmpeg().swr_set_matrix(made, shares.data(), channels);
  if (status >= 0) status = ffmpeg().swr_init(made);
  if (status < 0) bytes_.reject(log.reason(status), "convert it with `ffmpeg -i FILE out.wav`");
  layout_ = layout;
}

void SoundDecoder::resample(const AVFrame* frame, std::vector<float>& samples) {
  if (!resampler_) return;
  const int given = frame == nullptr ? 0 : frame->nb_samples;
  const int room = std::max(0, ffmpeg().swr_get_out_samples(resampler_.get(), given));
  const std::size_t had = samples.size();
  samples.resize(had + room);
  auto* target = reinterpret_cast<std::uint8_t*>(samples.data() + had);
  const int made = ffmpeg().swr_convert(
      resampler_.get(), &target, room,
      frame == nullptr ? nullptr : const_cast<const std::uint8_t**>(frame->extended_data), given);
  if (made < 0) throw std::bad_alloc();
  samples.resize(had + made);
  for (const float sample : std::span(samples).subspan(had)) {
    if (std::abs(sample) <= kLoudestSample) continue;
    bytes_.reject(fmt::format("one of its samples is {}", sample),
                  "it is damaged, or its samples are not in the format that was given");
  }
}

}  // namespace ortune
