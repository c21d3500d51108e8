#include "tasks/transcribe/floats.h"

#include <algorithm>
#include <vector>

#include "base/elements.h"
#include "base/half.h"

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
  } else {
    std::ranges::transform(codes_of(tensor), result.mutable_data<float>().begin(), widen);
  }
  return result;
}

}  // namespace ortune
