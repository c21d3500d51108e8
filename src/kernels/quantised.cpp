#include "kernels/quantised.h"

#include "base/hadamard.h"

namespace ortune::kernels {

Quantisation quantisation_of(const Call& call, std::size_t width) {
  const fused::Attributes& given = call.attributes;
  Call::require(given.quantised_max == 0 || (given.quantised_zero_point > 0 &&
                                             given.quantised_zero_point < given.quantised_max &&
                                             given.quantised_max <= UINT8_MAX),
                "the quantisation levels are out of range");
  Call::require(given.rotation == 0 || is_rotation(given.rotation, width),
                "the rotation does not fit the tokens");
  return {.smoothing = call.vector<float>("smoothing", width, true),
          .offset = call.vector<float>("offset", width, true),
          .rotation = static_cast<std::size_t>(given.rotation),
          .zero_point = static_cast<int>(given.quantised_zero_point),
          .top = static_cast<int>(given.quantised_max)};
}

Quantised::Quantised(const Call& call, Shape shape)
    : kernels_(call.kernels),
      width_(shape.back()),
      depth_(round_up(width_, kDepthStep)),
      how_(quantisation_of(call, width_)) {
  shape.back() = static_cast<std::int64_t>(depth_);
  bytes_ = call.output<std::uint8_t>("quantised", shape, wanted());
  shape.back() = 1;
  scales_ = call.output<float>("scales", shape, wanted());
}

}  // namespace ortune::kernels
