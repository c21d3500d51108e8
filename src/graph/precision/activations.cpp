#include "graph/precision/activations.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace ortune {
namespace {

void add_plane(std::span<const float> plane, ChannelStatistics& channel) {
  float sum = 0;
  float squares = 0;
  float neighbours = 0;
  std::size_t positives = 0;
  float previous = plane[0];
  for (const float value : plane) {
    sum += value;
    squares += value * value;
    neighbours += value * previous;
    positives += value > 0 ? 1 : 0;
    previous = value;
    channel.highs.add(value);
    channel.lows.add(-value);
  }
  channel.sum += sum;
  channel.squares += squares;
  channel.neighbours += neighbours;
  channel.positives += static_cast<double>(positives);
}

}  // namespace

void Peaks::keep(float value) {
  if (heap_.size() == kKept) {
    std::ranges::pop_heap(heap_, std::greater());
    heap_.pop_back();
  }
  heap_.push_back(value);
  std::ranges::push_heap(heap_, std::greater());
  if (heap_.size() == kKept) floor_ = heap_.front();
}

float Peaks::largest() const { return heap_.empty() ? 0 : std::ranges::max(heap_); }

void Activations::add(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  if (shape.size() < 2 || tensor.size() == 0) return;
  channels.resize(std::max<std::size_t>(channels.size(), shape[1]));
  const std::span<const float> values = tensor.data<float>();
  const std::size_t plane = values.size() / shape[0] / shape[1];
  for (std::size_t index = 0; index * plane < values.size(); ++index) {
    ChannelStatistics& channel = channels[index % shape[1]];
    add_plane(values.subspan(index * plane, plane), channel);
    finite = finite && std::isfinite(channel.squares);
  }
  count += static_cast<double>(plane * shape[0]);
  positions = std::max(positions, static_cast<double>(plane));
}

double Activations::variance(std::size_t channel) const {
  return std::max(0.0, (channels[channel].squares / count) - (mean(channel) * mean(channel)));
}

double Activations::correlation() const {
  double together = 0;
  double alone = 0;
  for (std::size_t i = 0; i < channels.size(); ++i) {
    together += (channels[i].neighbours / count) - (mean(i) * mean(i));
    alone += variance(i);
  }
  return alone > 0 ? std::clamp(together / alone, 0.0, 1.0) : 0;
}

}  // namespace ortune
