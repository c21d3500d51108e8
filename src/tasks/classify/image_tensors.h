#pragma once

#include <cstddef>
#include <span>

#include "tasks/classify/image_spec.h"
#include "tasks/item.h"

namespace ortune {

/// One row of the graph's input.
Tensor image_input(const ImageSpec& spec, const Picture& picture);

/// Such rows as one call. They repeat to fill a graph with a fixed number of rows.
Tensors image_batch(const ImageSpec& spec, std::span<const Tensor> inputs);

/// Picture `index` of a series that is always the same: shapes on a gradient, with some noise.
Tensor generate_image(std::size_t index);

}  // namespace ortune
