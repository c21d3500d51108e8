#include <fmt/format.h>

#include <array>
#include <cmath>

#include "base/json.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "ortune/audio_reader.h"

namespace ortune {
namespace {

std::string clock_time(double seconds, char point) {
  const std::int64_t total = std::llround(seconds * 1000);
  return fmt::format("{:02}:{:02}:{:02}{}{:03}", total / 3'600'000, total / 60'000 % 60,
                     total / 1000 % 60, point, total % 1000);
}

/// WebVTT has entities. SubRip has no escape, so a word joiner keeps a tag or an arrow from being
/// read as one.
std::string cue_text(std::string_view text, bool entities) {
  constexpr std::string_view kJoiner = "\xE2\x81\xA0";
  std::string safe;
  for (const char c : text) {
    if (entities && (c == '&' || c == '<' || c == '>')) {
      safe += c == '&' ? "&amp;" : fmt::format("&{}t;", c == '<' ? 'l' : 'g');
      continue;
    }
    if (c == '>' && safe.ends_with("--")) safe += kJoiner;
    safe += c == '\n' || c == '\r' ? ' ' : c;
    if (!entities && (c == '<' || c == '{')) safe += kJoiner;
  }
  return safe;
}

std::string json_text(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

std::string_view to_string(TranscriptFormat format) noexcept {
  constexpr std::array<std::string_view, 4> kNames{"text", "json", "srt", "vtt"};
  return kNames[static_cast<std::size_t>(format)];
}

struct TranscriptWriter::Impl {
  /// The head waits for the first write, so that audio that cannot be read leaves no output at all.
  void write(std::string_view part) {
    head += part;
    if (!in_memory) (output ? output->file() : standard_output).write(std::exchange(head, {}));
  }

  TranscriptFormat format = TranscriptFormat::text;
  bool in_memory = true;  ///< All of it then stays in `head`.
  std::optional<platform::AtomicFile> output;
  platform::File standard_output;
  std::string head;
  std::string text;
  std::size_t segments = 0;
};

TranscriptWriter::TranscriptWriter(TranscriptFormat format) : impl_(std::make_shared<Impl>()) {
  impl_->format = format;
  if (format == TranscriptFormat::vtt) impl_->head = "WEBVTT\n\n";
  if (format == TranscriptFormat::json) impl_->head = R"({"segments":[)";
}

TranscriptWriter::TranscriptWriter(const std::filesystem::path& path, TranscriptFormat format)
    : TranscriptWriter(format) {
  impl_->in_memory = false;
  if (path == "-") {
    impl_->standard_output = platform::File::standard_output();
  } else {
    impl_->output.emplace(path);
  }
}

void TranscriptWriter::append(const Segment& segment) {
  const std::string_view text = trim(segment.text);
  const std::size_t number = ++impl_->segments;
  switch (impl_->format) {
    case TranscriptFormat::text: impl_->write(fmt::format("{}\n", text)); break;
    case TranscriptFormat::json:
      // Half a document would be of no use to anyone, so it is held back.
      impl_->head += fmt::format(R"({}{{"start":{},"end":{},"text":{}}})", number > 1 ? "," : "",
                                 segment.start, segment.end, json_text(text));
      impl_->text += segment.text;
      break;
    case TranscriptFormat::srt:
      impl_->write(fmt::format("{}\n{} --> {}\n{}\n\n", number, clock_time(segment.start, ','),
                               clock_time(segment.end, ','), cue_text(text, false)));
      break;
    case TranscriptFormat::vtt:
      impl_->write(fmt::format("{} --> {}\n{}\n\n", clock_time(segment.start, '.'),
                               clock_time(segment.end, '.'), cue_text(text, true)));
      break;
  }
}

void TranscriptWriter::finish(const Transcript& transcript) {
  for (const Segment& segment : transcript.segments) append(segment);
  std::string tail;
  if (impl_->format == TranscriptFormat::json) {
    tail = fmt::format(R"(],"text":{},"language":{},"seconds":{},"loops":{}}})"
                       "\n",
                       json_text(trim(impl_->text)),
                       transcript.language.empty() ? "null" : json_text(transcript.language),
                       transcript.seconds, transcript.loops);
  }
  impl_->write(tail);
  if (impl_->output) impl_->output->commit();
}

std::string format_transcript(const Transcript& transcript, TranscriptFormat format) {
  TranscriptWriter writer(format);
  writer.finish(transcript);
  return writer.impl_->head;
}

}  // namespace ortune
