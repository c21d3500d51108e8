#include "tasks/transcribe/recording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/copy.h"
#include "base/stage_timer.h"
#include "base/strings.h"

namespace ortune {
namespace {

double seconds_of(std::uint64_t samples) { return static_cast<double>(samples) / kSampleRate; }

}  // namespace

Recording::Recording(const Context& context, const SpeechSpec& spec, AudioSource audio,
                     OnSegment on_segment, const ClipRules& rules)
    : language(rules.language),
      given_language_(language),
      timestamps_(spec.rules.timestamps || rules.timestamps),
      context_(context),
      spec_(spec),
      audio_(std::move(audio)),
      on_segment_(std::move(on_segment)),
      features_(DataType::float32, spec.mel.shape()) {
  if (spec.options.pause) pauses_.emplace(spec.options.pause->count());
  samples_.reserve(spec.mel.samples() + 1);
}

void Recording::fill() {
  const std::size_t piece = pauses_ ? PauseDetector::kBlock : 4 * PauseDetector::kBlock;
  const std::size_t most = spec_.mel.samples() + 1;
  if (pauses_) pauses_->reset();
  while (!ended_ && samples_.size() < most && !(pauses_ && pauses_->ends_in_pause(samples_))) {
    context_.throw_if_cancelled();
    const std::size_t had = samples_.size();
    samples_.resize(std::min(most, had - (had % piece) + piece));
    const std::span room = std::span(samples_).subspan(had);
    const std::span fresh = room.first(std::min(audio_(room), room.size()));
    const auto bad = std::ranges::find_if_not(
        fresh, [](float sample) { return std::abs(sample) <= kLoudestSample; });
    if (bad != fresh.end()) {
      throw Error(ErrorCode::invalid_input, "the audio has a sample that is no sound",
                  fmt::format("it is {} at {:.2f} s", *bad,
                              seconds_of(offset_ + had + (bad - fresh.begin()))),
                  "samples go from -1 to 1; check their format");
    }
    samples_.resize(had + fresh.size());
    ended_ = fresh.empty();
  }
  window_ = std::min(samples_.size(), spec_.mel.samples());
}

void Recording::advance(std::size_t samples) {
  samples_.erase(samples_.begin(), samples_.begin() + static_cast<std::ptrdiff_t>(samples));
  offset_ += samples;
}

bool Recording::next_window() {
  for (fill(); window_ > 0; fill()) {
    const std::span features = features_.mutable_data<float>();
    const StageTimer timer(context_, Step::preprocessing);
    spec_.mel.compute(std::span(samples_).first(window_), features);
    if (!is_steady(spec_.mel, features, window_)) return true;
    advance(window_);
  }
  return false;
}

double Recording::window_seconds() const { return seconds_of(window_); }

// Timestamps tell where the next window starts, if the window ends in the middle of a word.
bool Recording::needs_timestamps() const {
  return timestamps_ || samples_.size() > window_ || (offset_ > 0 && !pauses_);
}

void Recording::emit(std::span<const Token> tokens, std::size_t start, std::size_t end) {
  std::vector<Token> words(tokens.begin(), tokens.end());
  std::erase_if(words, [&](Token token) { return token >= spec_.tokens.end; });
  Segment segment{seconds_of(offset_ + start), seconds_of(offset_ + std::min(end, window_)),
                  spec_.text_of(words)};
  std::ranges::replace_if(
      segment.text, [](char c) { return (c >= 0 && c < ' ') || c == '\x7F'; }, ' ');
  // What the model places after the end of the audio, it has made up.
  if (start >= window_ || trim(segment.text).empty()) return;
  transcript_.tokens += words.size();
  has_words_ = true;
  if (on_segment_) {
    on_segment_(segment);
    return;
  }
  transcript_.text += segment.text;
  transcript_.segments.push_back(std::move(segment));
}

std::size_t Recording::emit_timed(std::span<const Token> tokens) {
  const Token first = spec_.tokens.first_timestamp();
  const auto time_at = [&](std::size_t at) { return (tokens[at] - first) * SpeechTokens::kTick; };
  std::size_t opening = 0;
  std::size_t reach = 0;
  for (std::size_t at = 1; at < tokens.size(); ++at) {
    if (tokens[at] < first) continue;
    if (tokens[at - 1] < first) {
      reach = time_at(at);
      emit(tokens.subspan(opening, at - opening), time_at(opening), reach);
      // Nothing more is said in this window.
      if (at + 1 == tokens.size()) return window_;
    }
    opening = at;
  }
  // A segment that was left open is decoded again, whole, in the next window.
  if (reach > 0) return std::min(reach, window_);
  if (!tokens.empty()) emit(tokens, time_at(0), window_);
  return window_;
}

void Recording::accept(const Hypothesis& hypothesis) {
  std::size_t reach = window_;
  if (!hypothesis.is_invented()) {
    if (needs_timestamps()) {
      reach = emit_timed(hypothesis.tokens());
    } else {
      emit(hypothesis.tokens(), 0, window_);
    }
    // What a full window did not reach is decoded again in the next.
    if (hypothesis.looped() || (hypothesis.is_full() && reach == window_)) ++transcript_.loops;
  }
  if (!has_words_) language = given_language_;
  advance(reach);
}

Transcript Recording::finish() {
  transcript_.text = std::string(trim(transcript_.text));
  transcript_.seconds = seconds_of(offset_);
  if (spec_.tokens.languages.empty()) transcript_.language = "en";
  if (language && !spec_.tokens.languages.empty()) {
    transcript_.language = spec_.tokens.languages.at(*language);
  }
  return std::move(transcript_);
}

AudioSource source_of(std::span<const float> samples) {
  return [samples](std::span<float> room) mutable {
    const std::size_t count = std::min(room.size(), samples.size());
    copy_block(samples.first(count), room.begin());
    samples = samples.subspan(count);
    return count;
  };
}

}  // namespace ortune
