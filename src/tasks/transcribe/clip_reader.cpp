#include "tasks/transcribe/clip_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/copy.h"
#include "base/stage_timer.h"

namespace ortune {
namespace {

/// A clip keeps this much quiet at either end, so that most short ones reach the model unchanged.
constexpr std::uint64_t kKeptQuiet = kSampleRate;
/// What is kept of a longer pause.
constexpr std::uint64_t kSpeechMargin = kSampleRate * 3 / 10;
/// Seconds of quiet that end an utterance, in a recording and with drafts.
constexpr double kLongPause = 2;
constexpr double kLivePause = 0.7;

}  // namespace

ClipReader::ClipReader(const Context& context, const SpeechModel& model,
                       const VoiceDetector* detector, AudioSource audio, bool drafts)
    : context_(context), model_(model), audio_(std::move(audio)), drafts_(drafts) {
  if (model.options.partial) pause_ = kLivePause;
  if (model.options.pause) pause_ = model.options.pause->count();
  if (detector != nullptr) {
    speech_.emplace(*detector);
  } else if (pause_) {
    levels_.emplace(*pause_);
  }
}

void ClipReader::read_piece() {
  context_.throw_if_cancelled();
  const std::size_t piece = (pause_ ? 1 : 16) * PauseDetector::kBlock;
  const std::size_t had = samples_.size();
  samples_.resize(had - (had % piece) + piece);
  const std::span room = std::span(samples_).subspan(had);
  const Stopwatch watch;
  const std::span fresh = room.first(std::min(audio_(room), room.size()));
  has_waited_ = watch.seconds() > 0.005;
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
  const StageTimer timer(context_, Step::preprocessing);
  if (speech_) speech_->hear(fresh);
}

void ClipReader::advance(std::size_t samples) {
  samples_.erase(samples_.begin(), samples_.begin() + static_cast<std::ptrdiff_t>(samples));
  offset_ += samples;
  if (speech_) speech_->forget_before(offset_);
  if (levels_) levels_->reset();
}

void ClipReader::skip_end_of_word() {
  constexpr std::uint64_t kLongestEnd = kSampleRate / 4;
  if (!speech_ || speech_->runs().empty()) return;
  const Stretch run = speech_->runs().front();
  if (run.start < offset_ && run.end > offset_ && run.end <= offset_ + kLongestEnd) {
    advance(std::min(run.end, read()) - offset_);
  }
}

// The quietest place in the longest pause of the second half. With no pause, anywhere in that half.
std::size_t ClipReader::end_of_longest() const {
  constexpr std::uint64_t kLeastPause = 4 * VoiceDetector::kFrame;
  const Stretch half{offset_ + (model_.longest() / 2), offset_ + model_.longest()};
  Stretch best;
  for (std::size_t i = 0; speech_ && i < speech_->runs().size(); ++i) {
    const auto& runs = speech_->runs();
    const Stretch pause{std::max(half.start, runs[i].end),
                        std::min(half.end, i + 1 < runs.size() ? runs[i + 1].start : half.end)};
    if (pause.end >= pause.start + std::max(kLeastPause, best.size())) best = pause;
  }
  if (best.size() == 0) best = half;
  const std::size_t first = best.start - offset_;
  return first + quietest_place(std::span(samples_).subspan(first, best.size()));
}

std::optional<std::size_t> ClipReader::end_by_speech() {
  if (!speech_) return std::nullopt;
  const auto& runs = speech_->runs();
  const std::uint64_t settled = std::min(speech_->settled(), read());
  if (runs.empty() || runs.back().end <= offset_) {
    const std::uint64_t kept = ended_ ? 0 : kKeptQuiet + 1;
    if (settled > offset_ + kept) advance(settled - offset_ - kept);
    return ended_ ? std::optional(0) : std::nullopt;
  }
  if (runs.front().start > offset_ + kKeptQuiet) {
    advance(runs.front().start - kSpeechMargin - offset_);
  }
  const auto pause =
      static_cast<std::uint64_t>(std::min(pause_.value_or(kLongPause), 1e6) * kSampleRate);
  for (std::size_t i = 0; i < runs.size() && runs[i].end <= offset_ + model_.longest(); ++i) {
    const bool is_last = i + 1 == runs.size();
    const std::uint64_t end = std::min(runs[i].end, read());
    const std::uint64_t quiet = std::max(end, is_last ? settled : runs[i + 1].start) - end;
    if (quiet <= pause && !(is_last && ended_)) continue;
    const bool keeps_all = is_last && ended_ && quiet <= std::min(pause, kKeptQuiet);
    const std::size_t length =
        end + (keeps_all ? quiet : std::min({quiet, pause, kSpeechMargin})) - offset_;
    return std::min(length, model_.longest());
  }
  // Waiting for all that could still change the choice keeps it the same for pieces of any size.
  if (ended_ || settled > offset_ + model_.longest() +
                              std::min<std::uint64_t>(pause, kLongPause * kSampleRate)) {
    return samples_.size() > model_.longest() ? end_of_longest() : samples_.size();
  }
  return std::nullopt;
}

std::optional<std::size_t> ClipReader::end_by_level() {
  if (samples_.size() > model_.longest()) {
    return model_.takes_windows() ? model_.longest() : end_of_longest();
  }
  if (ended_ || (levels_ && levels_->ends_in_pause(samples_))) return samples_.size();
  return std::nullopt;
}

// Audio that is there before it is asked for comes from a file, or has piled up behind the model.
bool ClipReader::is_draft_due() {
  constexpr std::uint64_t kLeastNews = kSampleRate * 4 / 10;
  std::uint64_t heard = read();
  if (speech_) heard = speech_->runs().empty() ? 0 : speech_->runs().back().end;
  if (!drafts_ || !has_waited_ || heard < std::max(drafted_, offset_) + kLeastNews) return false;
  drafted_ = heard;
  return true;
}

std::optional<Utterance> ClipReader::next() {
  while (true) {
    const auto end = speech_ ? end_by_speech() : end_by_level();
    if (end == 0) return std::nullopt;
    if (end || is_draft_due()) {
      const std::size_t length = end.value_or(std::min(samples_.size(), model_.longest()));
      return Utterance{
          .samples = std::span(samples_).first(length),
          .is_window = !speech_ && (samples_.size() > length || (offset_ > 0 && !pause_)),
          .has_speech = speech_.has_value(),
          .is_draft = !end};
    }
    read_piece();
  }
}

void ClipReader::trim(double& start, double& end) const {
  if (speech_) speech_->trim(start, end);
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
