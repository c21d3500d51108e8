#include "graph/precision/activation_range.h"

#include <algorithm>
#include <limits>
#include <vector>

namespace ortune {
namespace {

// Clipping counts for more than its squared error. Unlike rounding errors it does not average out,
// rare peaks often decide the answer, and real inputs will have higher peaks than calibration saw.
constexpr double kClippingWeight = 8;
constexpr int kCandidates = 32;

struct End {
  double at = 0;
  double clipping = 0;
};

/// Candidates for one end of the range, from the extreme inwards as far as the kept peaks reach.
std::vector<End> ends_of(const RangeRequest& request, Peaks ChannelStatistics::* side,
                         const Activations* cap) {
  const std::vector<ChannelStatistics>& channels = request.seen.channels;
  std::vector<double> caps(channels.size(), std::numeric_limits<double>::max());
  double outer = 0;
  double inner = 0;
  for (std::size_t i = 0; i < channels.size(); ++i) {
    if (cap != nullptr) caps[i] = cap->channels[i].highs.largest();
    const Peaks& peaks = channels[i].*side;
    outer = std::max(outer, std::min<double>(peaks.largest(), caps[i]) / request.scales[i]);
    inner = std::max(inner, std::min<double>(peaks.floor(), caps[i]) / request.scales[i]);
  }
  std::vector<End> ends(outer > 0 ? kCandidates : 1);
  for (int step = 0; End& end : ends) {
    end.at = outer - ((outer - inner) * step++ / kCandidates);
    for (std::size_t i = 0; i < channels.size(); ++i) {
      for (const float peak : (channels[i].*side).values()) {
        const double lost = std::min<double>(peak, caps[i]) - (end.at * request.scales[i]);
        if (lost > 0) end.clipping += lost * lost * request.sensitivity[i];
      }
    }
    end.clipping *= kClippingWeight / request.seen.count;
  }
  return ends;
}

}  // namespace

ActivationRange choose_range(const RangeRequest& request) {
  const std::vector<End> highs = ends_of(request, &ChannelStatistics::highs, nullptr);
  const std::vector<End> lows = ends_of(request, &ChannelStatistics::lows, request.addend);
  if (highs[0].at + lows[0].at < 1e-20) return {.high = 1};  // Nothing but zeros.

  double rounding = 0;  // For a step of 1. Zeros are exact.
  for (std::size_t i = 0; i < request.scales.size(); ++i) {
    const double share =
        lows[0].at > 0 ? 1 : request.seen.channels[i].positives / request.seen.count;
    rounding += request.sensitivity[i] * request.scales[i] * request.scales[i] * share / 12;
  }
  ActivationRange best{-lows[0].at, highs[0].at, std::numeric_limits<double>::max()};
  for (const End& high : highs) {
    for (const End& low : lows) {
      const double step =
          request.symmetric ? std::max(high.at, low.at) / 127 : (high.at + low.at) / 255;
      const double error = high.clipping + low.clipping + (rounding * step * step);
      if (error < best.error) best = {-low.at, high.at, error};
    }
  }
  return best;
}

}  // namespace ortune
