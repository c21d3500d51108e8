#pragma once

#include <cstdint>
#include <span>

#include "ortune/tensor.h"

namespace ortune {

/// Converts RGBA pixels to RGB by dropping alpha, as Pillow does. That would blank an image whose
/// visible and transparent pixels have mostly the same colour, such as a black drawing on
/// transparent black. Such an image is composited on white instead, or on black if it is light.
void drop_alpha(std::span<const std::uint8_t> rgba, const Tensor& rgb);

}  // namespace ortune
