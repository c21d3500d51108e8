#include "media/audio/log_mel.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

namespace ortune {
namespace {

/// A rising tone.
std::vector<float> sweep(std::size_t count) {
  std::vector<float> samples(count);
  for (double at = 0; float& sample : samples) {
    sample = static_cast<float>(0.5 * std::cos((0.05 * at) + (3e-6 * at * at)));
    at += 1;
  }
  return samples;
}

struct Point {
  std::size_t band;
  std::size_t frame;
  float value;
};

void expect_features(std::size_t bands, std::size_t samples, double mean,
                     const std::vector<Point>& points) {
  constexpr std::size_t kFrames = 3000;
  const Tensor computed = LogMel(bands, kFrames).features_of(sweep(samples));
  const auto features = computed.data<float>();
  EXPECT_NEAR(
      std::reduce(features.begin(), features.end(), 0.0) / static_cast<double>(bands * kFrames),
      mean, 1e-5);
  for (const auto& [band, frame, value] : points) {
    EXPECT_NEAR(features[(band * kFrames) + frame], value, 1e-4) << band << ", " << frame;
  }
}

// The numbers are those of WhisperFeatureExtractor in transformers 4.57.
TEST(LogMel, MatchesTransformersOnAShortClip) {
  // NOLINTNEXTLINE(modernize-use-std-numbers): it is near one by chance.
  expect_features(80, 16050, -0.564638,
                  {{0, 0, 0.60100F},
                   {3, 0, 1.38343F},
                   {40, 1, -0.57199F},
                   {6, 50, 1.40728F},
                   {12, 100, 0.93531F},
                   {70, 101, -0.14238F},
                   {5, 102, -0.57199F},
                   {79, 2999, -0.57199F}});
}

TEST(LogMel, MatchesTransformersOnAFullWindowOf128Bands) {
  expect_features(128, 480000, -0.412327,
                  {{0, 0, 0.52524F},
                   {5, 0, 1.32792F},
                   {67, 700, 1.43750F},
                   {97, 1500, 1.37656F},
                   {125, 2998, 1.31782F},
                   {125, 2999, 1.31664F},
                   {60, 2999, -0.49567F}});
}

}  // namespace
}  // namespace ortune
