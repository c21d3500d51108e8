#include <array>
#include <cstring>
#include <vector>

#include "io/image/codecs.h"
#include "io/libraries/ffmpeg.h"
#include "ortune/image_reader.h"

namespace ortune {
namespace {

FfmpegOwned<AVFrame> bmp_frame(std::string_view content, std::string_view name) {
  const Ffmpeg& library = ffmpeg();
  const FfmpegLog log;
  const AVCodec* codec = library.avcodec_find_decoder(AV_CODEC_ID_BMP);
  const auto decoder = ffmpeg_owned(library.avcodec_alloc_context3(codec));
  decoder->max_pixels = kMostImagePixels;
  const auto packet = ffmpeg_owned(library.av_packet_alloc());
  if (library.av_new_packet(packet.get(), static_cast<int>(content.size())) < 0) {
    throw std::bad_alloc();
  }
  std::memcpy(packet->data, content.data(), content.size());
  auto frame = ffmpeg_owned(library.av_frame_alloc());
  int status = library.avcodec_open2(decoder.get(), codec, nullptr);
  if (status >= 0) status = library.avcodec_send_packet(decoder.get(), packet.get());
  if (status >= 0) status = library.avcodec_receive_frame(decoder.get(), frame.get());
  // It gives a frame for some files that are cut short, and only logs that.
  if (status < 0 || log.has_error()) throw damaged_image(name, log.reason(status));
  return frame;
}

/// Writes one of red, green, blue and alpha to every fourth byte of `target`.
void copy_channel(const AVFrame& frame, int y, int channel, std::vector<std::uint16_t>& row,
                  std::uint8_t* target) {
  const AVPixFmtDescriptor& format =
      *ffmpeg().av_pix_fmt_desc_get(static_cast<AVPixelFormat>(frame.format));
  const int component = format.nb_components < 3 ? 0 : channel;
  if (channel == 3 && format.nb_components < 4) return;
  std::array<const std::uint8_t*, 4> planes{frame.data[0], frame.data[1]};
  ffmpeg().av_read_image_line(row.data(), planes.data(), frame.linesize, &format, 0, y, component,
                              frame.width, 0);
  const auto* palette = reinterpret_cast<const std::uint32_t*>(frame.data[1]);  // Of ARGB.
  const unsigned most = (1U << format.comp[component].depth) - 1;
  for (const unsigned value : row) {
    *target = static_cast<std::uint8_t>(frame.format == AV_PIX_FMT_PAL8
                                            ? palette[value] >> (16 - (8 * channel))
                                            : value * 255 / most);
    target += 4;
  }
}

}  // namespace

StoredImage decode_bmp(std::string_view content, std::string_view name) {
  const FfmpegOwned<AVFrame> frame = bmp_frame(content, name);
  const Tensor image = allocate_image(frame->height, frame->width, name);
  // The last three bytes let each channel's pointer step past its last value.
  std::vector<std::uint8_t> rgba(rgba_size(image) + 3, 255);
  std::vector<std::uint16_t> row(frame->width);
  for (int y = 0; y < frame->height; ++y) {
    for (int channel = 0; channel < 4; ++channel) {
      copy_channel(*frame, y, channel, row, &rgba[(y * row.size() * 4) + channel]);
    }
  }
  drop_alpha(std::span(rgba).first(rgba_size(image)), image);
  return {image};
}

}  // namespace ortune
