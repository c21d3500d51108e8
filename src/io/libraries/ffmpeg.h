#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/pixdesc.h>
#include <libswresample/swresample.h>
}

#include <cstdarg>
#include <memory>
#include <string>

#include "io/libraries/system_library.h"

namespace ortune {

/// The functions in use, of the major versions that ortune was compiled for.
struct Ffmpeg {
  Ffmpeg();

  SystemLibrary format, codec, resample, util;

  ORTUNE_IMPORT(format, av_find_best_stream);
  ORTUNE_IMPORT(format, av_find_input_format);
  ORTUNE_IMPORT(format, av_probe_input_buffer2);
  ORTUNE_IMPORT(format, av_probe_input_format3);
  ORTUNE_IMPORT(format, av_read_frame);
  ORTUNE_IMPORT(format, avformat_alloc_context);
  ORTUNE_IMPORT(format, avformat_close_input);
  ORTUNE_IMPORT(format, avformat_find_stream_info);
  ORTUNE_IMPORT(format, avformat_open_input);
  ORTUNE_IMPORT(format, avio_alloc_context);
  ORTUNE_IMPORT(format, avio_context_free);
  ORTUNE_IMPORT(codec, av_codec_iterate);
  ORTUNE_IMPORT(codec, av_new_packet);
  ORTUNE_IMPORT(codec, av_packet_alloc);
  ORTUNE_IMPORT(codec, av_packet_free);
  ORTUNE_IMPORT(codec, av_packet_unref);
  ORTUNE_IMPORT(codec, avcodec_alloc_context3);
  ORTUNE_IMPORT(codec, avcodec_find_decoder);
  ORTUNE_IMPORT(codec, avcodec_free_context);
  ORTUNE_IMPORT(codec, avcodec_get_name);
  ORTUNE_IMPORT(codec, avcodec_open2);
  ORTUNE_IMPORT(codec, avcodec_parameters_to_context);
  ORTUNE_IMPORT(codec, avcodec_receive_frame);
  ORTUNE_IMPORT(codec, avcodec_send_packet);
  ORTUNE_IMPORT(resample, swr_alloc_set_opts2);
  ORTUNE_IMPORT(resample, swr_convert);
  ORTUNE_IMPORT(resample, swr_free);
  ORTUNE_IMPORT(resample, swr_get_out_samples);
  ORTUNE_IMPORT(resample, swr_init);
  ORTUNE_IMPORT(resample, swr_set_matrix);
  ORTUNE_IMPORT(util, av_dict_free);
  ORTUNE_IMPORT(util, av_dict_set);
  ORTUNE_IMPORT(util, av_frame_alloc);
  ORTUNE_IMPORT(util, av_frame_free);
  ORTUNE_IMPORT(util, av_free);
  ORTUNE_IMPORT(util, av_log_default_callback);
  ORTUNE_IMPORT(util, av_log_set_callback);
  ORTUNE_IMPORT(util, av_malloc);
  ORTUNE_IMPORT(util, av_pix_fmt_desc_get);
  ORTUNE_IMPORT(util, av_read_image_line);
  ORTUNE_IMPORT(util, av_strerror);
};

/// Loads FFmpeg on the first call.
const Ffmpeg& ffmpeg();

struct FfmpegFree {
  void operator()(AVCodecContext* owned) const { ffmpeg().avcodec_free_context(&owned); }
  void operator()(AVDictionary* owned) const { ffmpeg().av_dict_free(&owned); }
  void operator()(AVFormatContext* owned) const { ffmpeg().avformat_close_input(&owned); }
  void operator()(AVFrame* owned) const { ffmpeg().av_frame_free(&owned); }
  void operator()(AVPacket* owned) const { ffmpeg().av_packet_free(&owned); }
  void operator()(SwrContext* owned) const { ffmpeg().swr_free(&owned); }
  void operator()(AVIOContext* owned) const {
    ffmpeg().av_free(owned->buffer);
    ffmpeg().avio_context_free(&owned);
  }
};

template <class T>
using FfmpegOwned = std::unique_ptr<T, FfmpegFree>;

/// Takes what one of FFmpeg's allocators returned.
template <class T>
FfmpegOwned<T> ffmpeg_owned(T* allocated) {
  if (allocated == nullptr) throw std::bad_alloc();
  return FfmpegOwned<T>(allocated);
}

/// While one lives, what FFmpeg logs on this thread is not printed, and its first error is kept.
class FfmpegLog {
 public:
  /// With a `source`, only that object's errors count.
  explicit FfmpegLog(const void* source = nullptr);
  FfmpegLog(const FfmpegLog&) = delete;
  FfmpegLog& operator=(const FfmpegLog&) = delete;
  ~FfmpegLog();

  [[nodiscard]] bool has_error() const { return !error_.empty(); }
  /// That error, or else the meaning of a call's `status`.
  [[nodiscard]] std::string reason(int status) const;

  static void receive(void* source, int level, const char* format, std::va_list arguments);

 private:
  const void* source_;
  FfmpegLog* outer_;
  mutable std::string error_;  ///< The callback writes it.
};

}  // namespace ortune
