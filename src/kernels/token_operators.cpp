// The operators that take each token by itself.

#include <algorithm>

#include "kernels/operators.h"

namespace ortune::kernels {
namespace {

/// The outputs `quantised` and `scales`. They are empty unless the node has a `quantised_max`.
class Quantised {
 public:
  template <class T>
  Quantised(const Call& call, const Operand<T>& like, std::size_t width)
      : kernels_(call.kernels), width_(width), depth_(round_up(width, kDepthStep)) {
    const fused::Attributes& given = call.attributes;
    const bool wanted = given.quantised_max != 0;
    Call::require(!wanted || (given.quantised_zero_point > 0 &&
                              given.quantised_zero_point < given.quantised_max &&
                              given.quantised_max <= UINT8_MAX),
                  "the quantisation levels are out of range");
    how_ = {call.vector<float>("smoothing", width, true),
            static_cast<int>(given.quantised_zero_point), static_cast<int>(given.quantised_max)};
    bytes_ = call.output<std::uint8_t>("quantised", like.with_width(depth_), wanted);
    scales_ = call.output<float>("scales", like.with_width(1), wanted);
  }

  [[nodiscard]] bool wanted() const { return how_.top != 0; }
  void set(std::size_t row, const float* token) const {
    if (wanted()) scales_[row] = kernels_.quantise(token, width_, how_, bytes_ + (row * depth_));
  }

 private:
  const KernelSet& kernels_;
  std::size_t width_;
  std::size_t depth_;
  Quantisation how_;
  std::uint8_t* bytes_;
  float* scales_;
};

Product product_of(const Call& call, const Operand<std::uint8_t>& input) {
  constexpr std::size_t kDeepest = INT32_MAX / (UINT8_MAX * 128);
  const fused::Attributes& given = call.attributes;
  Call::require(given.columns > 0 && given.columns < INT32_MAX && given.zero_point >= 0 &&
                    given.zero_point <= UINT8_MAX && input.width() > 0 &&
                    input.width() % kDepthStep == 0 && input.width() <= kDeepest,
                "the layer's sizes are out of range");
  const std::size_t padded = round_up(given.columns, kColumnStep);
  return {.rows = input.rows(),
          .depth = input.width(),
          .columns = static_cast<std::size_t>(given.columns),
          .input = input.data,
          .row_scales = call.vector<float>("input_scales", input.rows()),
          .zero_point = static_cast<int>(given.zero_point),
          .weights = call.vector<std::int8_t>("weights", padded * input.width()),
          .terms = static_cast<int>(given.terms),
          .weight_sums = call.vector<std::int32_t>("weight_sums", padded),
          .column_scales = call.vector<float>("weight_scales", padded),
          .bias = call.vector<float>("bias", padded),
          .gelu = given.gelu != 0,
          .out_stride = static_cast<std::size_t>(given.columns)};
}

/// With few rows the GEMM is bound by reading the weights, so the threads split the columns.
void multiply_by_columns(const Call& call, const Product& whole) {
  const std::size_t steps = round_up(whole.columns, kColumnStep) / kColumnStep;
  const std::size_t parts = std::min(call.threads, steps);
  call.parallel(parts, [&](std::size_t index) {
    const std::size_t first = steps * index / parts * kColumnStep;
    Product part = whole;
    part.columns = std::min(whole.columns, steps * (index + 1) / parts * kColumnStep) - first;
    part.weights += first * whole.depth;
    part.weight_sums += first;
    part.column_scales += first;
    part.bias += first;
    part.out += first;
    call.kernels.multiply(part);
  });
}

/// A block of rows is quantised again while it is still in the cache.
void multiply_by_rows(const Call& call, const Product& whole, const Quantised& quantised) {
  constexpr std::size_t kBlockRows = 60;
  constexpr std::size_t kTileRows = 3;
  const std::size_t blocks = round_up(whole.rows, kBlockRows * call.threads) / kBlockRows;
  const auto start_of = [&](std::size_t block) {
    return std::min(whole.rows, round_up(whole.rows * block / blocks, kTileRows));
  };
  call.parallel(blocks, [&](std::size_t block) {
    const std::size_t first = start_of(block);
    Product part = whole;
    part.rows = start_of(block + 1) - first;
    part.input += first * whole.depth;
    part.row_scales += first;
    part.out = quantised.wanted() ? scratch_floats(part.rows * whole.columns)
                                  : whole.out + (first * whole.columns);
    call.kernels.multiply(part);
    for (std::size_t row = 0; row < part.rows; ++row) {
      quantised.set(first + row, part.out + (row * whole.columns));
    }
  });
}

}  // namespace

void run_quantise(const Call& call) {
  const auto input = call.input<float>("input");
  const Quantised quantised(call, input, input.width());
  call.for_rows(input.rows(), input.width(),
                [&](std::size_t row) { quantised.set(row, input.row(row)); });
}

void run_norm(const Call& call) {
  const auto input = call.input<float>("input");
  const auto residual = call.input<float>("residual");
  Call::require(residual.size == 0 || residual.shape == input.shape,
                "the residual has another shape");
  const std::size_t width = input.width();
  const Normalisation shared{.width = width,
                             .bias = call.vector<float>("bias", width, true),
                             .gain = call.vector<float>("scale", width),
                             .shift = call.vector<float>("shift", width),
                             .epsilon = call.attributes.epsilon};
  auto* out = call.output<float>("output", input.shape);
  auto* sum = call.output<float>("sum", input.shape, call.attributes.keep_sum != 0);
  const Quantised quantised(call, input, width);
  call.for_rows(input.rows(), width, [&](std::size_t row) {
    Normalisation work = shared;
    work.input = input.row(row);
    work.residual = residual.row(row);
    work.out = out + (row * width);
    work.sum = sum == nullptr ? work.out : sum + (row * width);
    call.kernels.normalise(work);
    quantised.set(row, work.out);
  });
}

void run_linear(const Call& call) {
  constexpr std::size_t kRowsAThread = 24;
  const auto input = call.input<std::uint8_t>("input");
  Product work = product_of(call, input);
  const Quantised quantised(call, input, work.columns);
  work.out = call.output<float>("output", input.with_width(work.columns), !quantised.wanted());
  if (call.threads == 1 || work.rows >= kRowsAThread * call.threads) {
    multiply_by_rows(call, work, quantised);
    return;
  }
  if (quantised.wanted()) work.out = scratch_floats(work.rows * work.columns);
  multiply_by_columns(call, work);
  if (!quantised.wanted()) return;
  call.for_rows(work.rows, work.columns,
                [&](std::size_t row) { quantised.set(row, work.out + (row * work.columns)); });
}

}  // namespace ortune::kernels
