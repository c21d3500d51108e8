#include "tasks/transcribe/speech_runs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tasks/transcribe/speech_model.h"

namespace ortune {

void SpeechRuns::hear(std::span<const float> samples) {
  constexpr std::size_t kFrame = VoiceDetector::kFrame;
  pending_.insert(pending_.end(), samples.begin(), samples.end());
  if (samples.empty() && !pending_.empty()) pending_.resize(kFrame);
  const std::size_t whole = pending_.size() / kFrame * kFrame;
  std::vector<float> probabilities;
  detector_.listen(std::span(pending_).first(whole), state_, probabilities);
  pending_.erase(pending_.begin(), pending_.begin() + static_cast<std::ptrdiff_t>(whole));
  for (const float probability : probabilities) judge(probability);
  if (samples.empty()) rising_.reset();
}

void SpeechRuns::judge(float probability) {
  // The thresholds are Silero's own. The least length lets a short word through, and no click.
  constexpr float kToStart = 0.5F;
  constexpr float kToGoOn = 0.35F;
  constexpr std::uint64_t kLeastSpeech = 5 * VoiceDetector::kFrame;
  const bool sounds = probability >= (speaking_ || rising_ ? kToGoOn : kToStart);
  const std::uint64_t start = rising_.value_or(judged_);
  judged_ += VoiceDetector::kFrame;
  rising_.reset();
  if (!sounds) {
    speaking_ = false;
  } else if (speaking_) {
    runs_.back().end = judged_;
  } else if (judged_ - start >= kLeastSpeech) {
    runs_.push_back({start, judged_});
    speaking_ = true;
  } else {
    rising_ = start;
  }
}

void SpeechRuns::forget_before(std::uint64_t place) {
  while (runs_.size() > (speaking_ ? 1 : 0) && runs_.front().end <= place) runs_.pop_front();
}

void SpeechRuns::trim(double& start, double& end) const {
  constexpr double kMargin = 0.1;  // The detector is late on a soft first sound.
  const auto overlaps = [&](const Stretch& run) {
    return seconds_of(run.end) > start + kMargin && seconds_of(run.start) < end - kMargin;
  };
  const auto first = std::ranges::find_if(runs_, overlaps);
  if (first == runs_.end()) return;
  const auto last = std::ranges::find_if(runs_.rbegin(), runs_.rend(), overlaps);
  start = std::max(start, seconds_of(first->start) - kMargin);
  end = std::min(end, seconds_of(last->end));
}

std::size_t quietest_place(std::span<const float> samples) {
  constexpr std::size_t kLength = kSampleRate / 10;
  std::pair<float, std::size_t> best{INFINITY, 0};
  for (std::size_t at = 0; at + kLength <= samples.size(); at += kLength / 10) {
    const auto part = samples.subspan(at, kLength);
    const float energy = std::inner_product(part.begin(), part.end(), part.begin(), 0.0F);
    if (energy <= best.first) best = {energy, at};
  }
  return best.second + (kLength / 2);
}

}  // namespace ortune
