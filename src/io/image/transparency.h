#pragma once

#include <cstdint>
#include <span>

#include "ortune/tensor.h"

namespace ortune {

/// Writes the colours of RGBA pixels to `rgb`. Alpha is dropped, as in Pillow, unless most of what
/// is visible has the colour of what is not, as in a black drawing on a transparent background.
/// That would leave a blank, so it is laid on white, or on black if it is light.
void drop_alpha(std::span<const std::uint8_t> rgba, const Tensor& rgb);

}  // namespace ortune
