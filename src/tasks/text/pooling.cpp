#include "tasks/text/pooling.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace ortune {
namespace {

template <class Combine>
void reduce(std::span<const float> tokens, std::span<float> vector, Combine combine) {
  for (std::size_t offset = vector.size(); offset < tokens.size(); offset += vector.size()) {
    std::ranges::transform(vector, tokens.subspan(offset, vector.size()), vector.begin(), combine);
  }
}

}  // namespace

void pool(Pooling pooling, std::span<const float> tokens, std::span<float> vector) {
  if (tokens.empty()) {
    std::ranges::fill(vector, 0.0F);
    return;
  }
  const std::size_t width = vector.size();
  std::ranges::copy(pooling == Pooling::last ? tokens.last(width) : tokens.first(width),
                    vector.begin());
  if (pooling == Pooling::max) {
    reduce(tokens, vector, [](float a, float b) { return std::max(a, b); });
  } else if (pooling == Pooling::mean) {
    reduce(tokens, vector, std::plus{});
    const std::size_t count = tokens.size() / width;
    for (float& value : vector) value /= static_cast<float>(count);
  }
}

void normalize(std::span<float> vector) {
  double squares = 0;
  for (const double value : vector) squares += value * value;
  if (squares == 0) return;
  const double length = std::sqrt(squares);
  for (float& value : vector) value = static_cast<float>(value / length);
}

}  // namespace ortune
