#include "tasks/text/pooling.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/names.h"
#include "ortune/error.h"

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
    reduce(tokens, vector, [](float a, float b) { return std::isnan(b) ? b : std::max(a, b); });
  } else if (pooling == Pooling::mean) {
    reduce(tokens, vector, std::plus{});
    const std::size_t count = tokens.size() / width;
    for (float& value : vector) value /= static_cast<float>(count);
  }
}

Pooling pooling_named(const std::string& name) {
  if (name == "lasttoken") return Pooling::last;
  const auto known = from_name<Pooling>(name);
  if (known && known < Pooling::graph) return *known;
  throw Error(ErrorCode::unsupported, "cannot make this model's embeddings",
              fmt::format("its pooling is `{}`", name),
              "pass `--pooling` mean, cls, max or last to use that instead");
}

double length_of(std::span<const float> vector) {
  double squares = 0;
  for (const double value : vector) squares += value * value;
  return std::sqrt(squares);
}

void normalize(std::span<float> vector) {
  const double length = length_of(vector);
  if (length == 0) return;
  for (float& value : vector) value = static_cast<float>(value / length);
}

}  // namespace ortune
