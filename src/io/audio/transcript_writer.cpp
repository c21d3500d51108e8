#include <fmt/format.h>

#include <cmath>

#include "base/json.h"
#include "base/names.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "io/audio/cues.h"
#include "ortune/audio_reader.h"

namespace ortune {
namespace {

std::string clock_time(double seconds, char point) {
  const std::int64_t total = std::llround(seconds * 1000);
  return fmt::format("{:02}:{:02}:{:02}{}{:03}", total / 3'600'000, total / 60'000 % 60,
                     total / 1000 % 60, point, total % 1000);
}

/// Escapes a cue's text. WebVTT uses entities. SubRip has no escapes, so a word joiner is inserted
/// to break up anything that looks like a tag or an arrow.
std::string cue_text(std::string_view text, bool entities) {
  constexpr std::string_view kJoiner = "\xE2\x81\xA0";
  std::string safe;
  for (const char c : text) {
    if (entities && (c == '&' || c == '<' || c == '>')) {
      safe += c == '&' ? "&amp;" : fmt::format("&{}t;", c == '<' ? 'l' : 'g');
      continue;
    }
    if (c == '>' && safe.ends_with("--")) safe += kJoiner;
    safe += c;
    if (!entities && (c == '<' || c == '{')) safe += kJoiner;
  }
  return safe;
}

}  // namespace

std::string_view to_string(TranscriptFormat format) noexcept {
  return name_at(format, {"text", "json", "srt", "vtt"});
}

struct TranscriptWriter::Impl {
  /// The header is not written until the first call, so unreadable audio produces no output at all.
  void write(std::string_view part) {
    pending += part;
    if (output) output->file().write(std::exchange(pending, {}));
  }

  TranscriptFormat format = TranscriptFormat::text;
  std::optional<platform::AtomicFile> output;  ///< If unset, everything stays in `pending`.
  std::string pending;
  std::string text;
  std::string words;
  std::size_t segments = 0;
};

TranscriptWriter::TranscriptWriter(TranscriptFormat format) : impl_(std::make_shared<Impl>()) {
  impl_->format = format;
  if (format == TranscriptFormat::vtt) impl_->pending = "WEBVTT\n\n";
  if (format == TranscriptFormat::json) impl_->pending = R"({"segments":[)";
}

TranscriptWriter::TranscriptWriter(const std::filesystem::path& path, TranscriptFormat format)
    : TranscriptWriter(format) {
  if (path == "-") {
    impl_->output.emplace(platform::File::standard_output());
  } else {
    impl_->output.emplace(path);
  }
}

void TranscriptWriter::append(const Segment& segment) {
  if (segment.partial) return;
  const std::string_view text = trim(segment.text);
  if (impl_->format == TranscriptFormat::text) {
    impl_->write(fmt::format("{}\n", text));
  } else if (impl_->format == TranscriptFormat::json) {
    // Half a document is useless, so it is buffered until finish().
    impl_->pending +=
        fmt::format(R"({}{{"start":{},"end":{},"text":{}}})", impl_->segments++ > 0 ? "," : "",
                    segment.start, segment.end, dump_json(text));
    impl_->text += segment.text;
    for (const Word& word : segment.words) {
      impl_->words += fmt::format(R"({}{{"start":{},"end":{},"text":{},"probability":{:.4f}}})",
                                  impl_->words.empty() ? "" : ",", word.start, word.end,
                                  dump_json(trim(word.text)), word.probability);
    }
  } else {
    const bool is_vtt = impl_->format == TranscriptFormat::vtt;
    const char point = is_vtt ? '.' : ',';
    for (const Segment& cue : cues_of(segment)) {
      impl_->write(fmt::format(
          "{}{} --> {}\n{}\n\n", is_vtt ? "" : fmt::format("{}\n", ++impl_->segments),
          clock_time(cue.start, point), clock_time(cue.end, point), cue_text(cue.text, is_vtt)));
    }
  }
}

void TranscriptWriter::finish(const Transcript& transcript) {
  for (const Segment& segment : transcript.segments) append(segment);
  std::string tail;
  if (impl_->format == TranscriptFormat::json) {
    tail = fmt::format(R"(],"text":{},"language":{},"seconds":{},"loops":{}{}}})"
                       "\n",
                       dump_json(trim(impl_->text)),
                       transcript.language.empty() ? "null" : dump_json(transcript.language),
                       transcript.seconds, transcript.loops,
                       transcript.words ? fmt::format(R"(,"words":[{}])", impl_->words) : "");
  }
  impl_->write(tail);
  if (impl_->output) impl_->output->commit();
}

std::string format_transcript(const Transcript& transcript, TranscriptFormat format) {
  TranscriptWriter writer(format);
  writer.finish(transcript);
  return writer.impl_->pending;
}

}  // namespace ortune
