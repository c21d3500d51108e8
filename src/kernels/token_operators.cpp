// The operators that take each token by itself.

#include "kernels/operators.h"
#include "kernels/quantised.h"

namespace ortune::kernels {

void run_quantise(const Call& call) {
  const auto input = call.input<float>("input");
  const Quantised quantised(call, input.with_width(input.width()));
  call.for_rows(input.rows(), input.width(), [&](std::size_t row, float* scratch) {
    quantised.set(row, input.row(row), scratch);
  });
}

void run_norm(const Call& call) {
  const fused::Attributes& given = call.attributes;
  const auto input = call.input<float>("input");
  const auto residual = call.input<float>("residual");
  Call::require(residual.size == 0 || residual.shape == input.shape,
                "the residual has another shape");
  const std::size_t width = input.width();
  const Normalisation shared{.width = width,
                             .bias = call.vector<float>("bias", width, true),
                             .gain = call.vector<float>("scale", width),
                             .shift = call.vector<float>("shift", width, true),
                             .epsilon = given.epsilon,
                             .rms = given.rms != 0};
  auto* out = call.output<float>("output", input.shape, given.only_quantised == 0);
  auto* sum = call.output<float>("sum", input.shape, given.keep_sum != 0);
  const Quantised quantised(call, input.with_width(width));
  call.for_rows(input.rows(), width, [&](std::size_t row, float* scratch) {
    Normalisation work = shared;
    work.input = input.row(row);
    work.residual = residual.row(row);
    work.out = out == nullptr ? scratch : out + (row * width);
    work.sum = sum == nullptr ? work.out : sum + (row * width);
    call.kernels.normalise(work);
    quantised.set(row, work.out, scratch);
  });
}

}  // namespace ortune::kernels
