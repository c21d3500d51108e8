#include "tasks/transcribe/recording.h"

#include <algorithm>
#include <cmath>

#include "base/strings.h"

namespace ortune {
namespace {

void blank_controls(std::string& text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == '\x7F'; }, ' ');
}

}  // namespace

Recording::Recording(const Context& context, const SpeechModel& model,
                     const VoiceDetector* detector, const TranscribeOptions& asked,
                     AudioSource audio, OnSegment on_segment)
    : asked_(asked),
      on_segment_(std::move(on_segment)),
      reader_(context, model, detector, std::move(audio), asked.partial && on_segment_) {
  transcript_.language = model.language_of(asked);
  if (asked.words) transcript_.words.emplace();
}

bool Recording::next() {
  const auto found = reader_.next();
  if (!found) return false;
  utterance_ = *found;
  utterance_.asked = &asked_;
  utterance_.language = transcript_.language;
  return true;
}

void Recording::place(double& start, double& end) const {
  const double length = seconds_of(utterance_.samples.size());
  start = seconds_of(reader_.offset()) + std::min(start, length);
  end = seconds_of(reader_.offset()) + std::min(end, length);
  reader_.trim(start, end);
  for (double* time : {&start, &end}) *time = std::round(*time * kSampleRate) / kSampleRate;
}

void Recording::show_draft(const std::vector<Segment>& segments) {
  Segment draft{.end = INFINITY, .partial = true};
  for (const Segment& segment : segments) draft.text += segment.text;
  if (std::exchange(draft_, draft.text) == draft.text) return;
  place(draft.start, draft.end);
  on_segment_(draft);
}

void Recording::accept(Heard heard) {
  const auto is_blank = [](const auto& each) { return trim(each.text).empty(); };
  for (Segment& segment : heard.segments) {
    blank_controls(segment.text);
    place(segment.start, segment.end);
    for (Word& word : segment.words) {
      blank_controls(word.text);
      place(word.start, word.end);
    }
    std::erase_if(segment.words, is_blank);
  }
  std::erase_if(heard.segments, is_blank);
  if (utterance_.is_draft || (heard.segments.empty() && !draft_.empty())) {
    show_draft(heard.segments);
  }
  if (utterance_.is_draft) return;
  draft_.clear();
  if (!heard.segments.empty()) {
    transcript_.language = heard.language;
    transcript_.tokens += heard.tokens;
  }
  if (heard.cut_off) ++transcript_.loops;
  for (Segment& segment : heard.segments) {
    if (on_segment_) {
      on_segment_(segment);
      continue;
    }
    transcript_.text += segment.text;
    if (transcript_.words) std::ranges::copy(segment.words, std::back_inserter(*transcript_.words));
    transcript_.segments.push_back(std::move(segment));
  }
  const bool stopped_early = heard.reach < utterance_.samples.size();
  reader_.advance(heard.reach);
  if (stopped_early) reader_.skip_end_of_word();
}

Transcript Recording::finish() {
  transcript_.text = std::string(trim(transcript_.text));
  transcript_.seconds = seconds_of(reader_.offset());
  return std::move(transcript_);
}

}  // namespace ortune
