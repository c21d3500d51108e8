#include "media/audio/activity.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ortune/transcriber.h"

namespace ortune {
namespace {

// Averaged over a fifth of the bands and 0.2 s (a patch), steady noise varies by under 2 dB.
constexpr std::size_t kBandGroups = 5;
constexpr std::size_t kPatchFrames = 20;
constexpr float kLeastRise = 3;
/// Any sound starts and stops with a click, which spreads over this many frames.
constexpr std::size_t kEdgeFrames = 3;
/// Muted patches are left out of the noise level, unless so few others remain that they could be a
/// single word.
constexpr std::size_t kLeastUnmutedPatches = 15;

constexpr float kLeastContrast = 12;
constexpr float kMostContrast = 50;
/// The pause threshold, as a fraction of the range from the background to the loudest sound.
constexpr float kQuietShare = 0.35F;

float level_of(std::span<const float> block) {
  const auto count = static_cast<float>(block.size());
  const float offset = std::reduce(block.begin(), block.end()) / count;
  float energy = 0;
  for (const float sample : block) energy += (sample - offset) * (sample - offset);
  return 10 * std::log10((energy / count) + 1e-10F);
}

}  // namespace

bool is_steady(const LogMel& mel, std::span<const float> features, std::size_t samples) {
  const std::size_t whole = samples / LogMel::kHop;
  const std::size_t frames = whole - std::min(whole, 2 * kEdgeFrames);
  // The shortest word still gets three patches.
  const std::size_t patches = std::max<std::size_t>(3, frames / kPatchFrames);
  if (frames < patches) return true;
  const float floor = (LogMel::kDecibelsAUnit * std::ranges::min(features)) + 0.1F;
  std::vector<float> levels(patches);
  for (std::size_t part = 0; part < kBandGroups; ++part) {
    const std::size_t low = mel.bands() * part / kBandGroups;
    const std::size_t high = mel.bands() * (part + 1) / kBandGroups;
    for (std::size_t patch = 0; patch < patches; ++patch) {
      const std::size_t first = frames * patch / patches;
      const std::size_t count = (frames * (patch + 1) / patches) - first;
      float sum = 0;
      for (std::size_t band = low; band < high; ++band) {
        const auto row = features.subspan((band * mel.frames()) + kEdgeFrames + first, count);
        sum += std::reduce(row.begin(), row.end());
      }
      levels[patch] = LogMel::kDecibelsAUnit * sum / static_cast<float>(count * (high - low));
    }
    std::ranges::sort(levels);
    const auto sounding = std::ranges::upper_bound(levels, floor) - levels.begin();
    const std::size_t muted = patches - sounding < kLeastUnmutedPatches ? 0 : sounding;
    if (levels.back() - levels[muted + ((patches - muted) / 4)] >= kLeastRise) return false;
  }
  return true;
}

PauseDetector::PauseDetector(double seconds)
    : quiet_blocks_(static_cast<std::size_t>(
          std::clamp(std::ceil(seconds * kSampleRate / kBlock), 1., 1e6))) {}

bool PauseDetector::ends_in_pause(std::span<const float> samples) {
  if (samples.size() % kBlock != 0) return false;
  while (levels_.size() < samples.size() / kBlock) {
    levels_.push_back(level_of(samples.subspan(levels_.size() * kBlock, kBlock)));
  }
  if (levels_.size() <= quiet_blocks_) return false;
  const auto [least, most] = std::ranges::minmax(levels_);
  const float contrast = std::min(most - least, kMostContrast);
  return contrast >= kLeastContrast && std::ranges::max(std::span(levels_).last(quiet_blocks_)) <
                                           most - ((1 - kQuietShare) * contrast);
}

}  // namespace ortune
