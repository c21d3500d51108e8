#pragma once

// The reference's kernels for feature maps.

#include "kernels/kernels.h"

namespace ortune::kernels::plainly {

double finished(const Epilogue& end, double value, std::size_t row, std::size_t column);

void gather(const Patches<float>& work);
void gather(const Patches<std::uint8_t>& work);
void convolve_tiles(const Tiles& work);
void slide(const Slide& work);
void combine(const Combination& work);
void add_up(const Pixels& input, float* out);
float scale_of(const Pixels& input, const Quantisation& how);
void quantise(const Pixels& input, const Quantisation& how, float scale, std::uint8_t* out);

}  // namespace ortune::kernels::plainly
