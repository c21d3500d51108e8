#pragma once

#include <cstddef>
#include <span>

#include "tasks/item.h"
#include "tasks/pictures/image_spec.h"

namespace ortune {

struct ImageInput {
  Tensor pixels;  ///< One row of the graph's input.
  Framing framing;
};

ImageInput image_input(const ImageSpec& spec, const Picture& picture);

/// How many of these, from the first on, have one size and so can share a call.
std::size_t alike_at_start(std::span<const ImageInput> inputs);

/// Inputs of one size as one call. They repeat to fill a graph with a fixed number of rows.
Tensors image_batch(const ImageSpec& spec, std::span<const ImageInput> inputs);

/// Picture `index` of a series that is always the same: shapes on a gradient, with some noise.
Tensor generate_image(std::size_t index);

}  // namespace ortune
