#include "tasks/floats.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/copy.h"
#include "base/elements.h"
#include "base/half.h"
#include "graph/graph.h"

namespace ortune {
namespace {

float widen(std::uint16_t code) {
  static const std::vector<float> kValues = [] {
    std::vector<float> values(std::size_t{1} << 16U);
    for (unsigned each = 0; float& value : values) {
      value = static_cast<float>(decode_small_float(DataType::float16, each++));
    }
    return values;
  }();
  return kValues[code];
}

std::span<std::uint16_t> codes_of(const Tensor& halves) {
  return {reinterpret_cast<std::uint16_t*>(halves.mutable_bytes().data()), halves.size()};
}

}  // namespace

Tensor converted(const Tensor& tensor, DataType type) {
  if (tensor.type() == type) return tensor;
  Tensor result(type, tensor.shape());
  if (type == DataType::float16) {
    std::ranges::transform(tensor.data<float>(), codes_of(result).begin(), to_half);
  } else if (tensor.type() == DataType::float16) {
    std::ranges::transform(codes_of(tensor), result.mutable_data<float>().begin(), widen);
  } else {
    std::ranges::transform(tensor.to_doubles(), result.mutable_data<float>().begin(),
                           [](double value) { return static_cast<float>(value); });
  }
  return result;
}

Tensor float_tensor(std::span<const float> values, Shape outer) {
  outer.push_back(std::ssize(values));
  Tensor tensor(DataType::float32, std::move(outer));
  copy_block(values, tensor.mutable_data<float>().begin());
  return tensor;
}

bool is_finite(const Tensor& tensor) {
  const Tensor floats = converted(tensor, DataType::float32);
  return std::ranges::all_of(floats.data<float>(),
                             [](float value) { return std::isfinite(value); });
}

Tensor integers_for(const ValueInfo& input, const Ints& numbers, Shape shape) {
  if (input.type != DataType::int32) return tensor_of(numbers, std::move(shape));
  return tensor_of(std::vector<std::int32_t>(numbers.begin(), numbers.end()), std::move(shape));
}

}  // namespace ortune
