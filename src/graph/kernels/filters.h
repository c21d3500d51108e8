#pragma once

// The weights of convolutions, in the forms that the operators take. Each filter is multiplied by
// its `gain`.

#include "graph/kernels/kernels.h"
#include "graph/precision/convolution.h"
#include "graph/precision/int8_convolution.h"

namespace ortune {

struct Filters {
  const Convolution& layer;
  std::span<const float> gain;
  std::span<const float> shift;  ///< It is added after the gain.
  std::size_t panel = 0;
};

/// Constants by the names of operands.
using Constants = std::map<std::string_view, Tensor>;

Constants direct_filters(const Filters& filters);
Constants depthwise_filters(const Filters& filters);
/// For tiles of each of these sides.
Constants winograd_filters(const Filters& filters, std::span<const std::size_t> sides);
/// It also sets the attributes that say how the layer is quantised.
Constants int8_filters(const Filters& filters, const Int8Convolution& numbers,
                       fused::Attributes& attributes);

/// For a ConvTranspose, whose `weights` are `[inputs, outputs, rows, columns]`. `bias` has been
/// multiplied by the gain.
Constants transposed_filters(const Tensor& weights, std::span<const float> gain,
                             std::span<const float> bias, std::size_t panel);

}  // namespace ortune
