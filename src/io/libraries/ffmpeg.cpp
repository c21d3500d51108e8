#include "io/libraries/ffmpeg.h"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <utility>

#include "base/strings.h"

namespace ortune {
namespace {

thread_local FfmpegLog* current_ffmpeg_log = nullptr;

/// libavformat's package brings the other three.
SystemLibrary ffmpeg_library(std::string_view name, int major) {
  return {name, major, fmt::format("libavformat{}", LIBAVFORMAT_VERSION_MAJOR), "ffmpeg"};
}

}  // namespace

Ffmpeg::Ffmpeg()
    : format(ffmpeg_library("avformat", LIBAVFORMAT_VERSION_MAJOR)),
      codec(ffmpeg_library("avcodec", LIBAVCODEC_VERSION_MAJOR)),
      resample(ffmpeg_library("swresample", LIBSWRESAMPLE_VERSION_MAJOR)),
      util(ffmpeg_library("avutil", LIBAVUTIL_VERSION_MAJOR)) {
  av_log_set_callback(FfmpegLog::receive);
}

const Ffmpeg& ffmpeg() {
  static const Ffmpeg loaded;
  return loaded;
}

FfmpegLog::FfmpegLog(const void* source)
    : source_(source), outer_(std::exchange(current_ffmpeg_log, this)) {}

FfmpegLog::~FfmpegLog() { current_ffmpeg_log = outer_; }

std::string FfmpegLog::reason(int status) const {
  if (has_error()) return error_;
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  ffmpeg().av_strerror(status, text.data(), text.size());
  return text.data();
}

void FfmpegLog::receive(void* source, int level, const char* format, std::va_list arguments) {
  constexpr int kLevelBits = 0xFF;  // The others choose a colour.
  FfmpegLog* log = current_ffmpeg_log;
  if (log == nullptr) {
    ffmpeg().av_log_default_callback(source, level, format, arguments);
  } else if ((level & kLevelBits) <= AV_LOG_ERROR && !log->has_error() &&
             (log->source_ == nullptr || log->source_ == source)) {
    std::array<char, 200> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    log->error_ = trim(text.data());
    if (log->error_.ends_with('.')) log->error_.pop_back();
  }
}

}  // namespace ortune
