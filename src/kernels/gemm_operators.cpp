// The GEMM operators, and how their work is divided between threads.

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/operators.h"
#include "kernels/quantised.h"

namespace ortune::kernels {
namespace {

class Gemm {
 public:
  /// `steps` is the number of cells in a row of `input`.
  template <class T>
  Gemm(const Call& call, const Operand<T>& input, std::size_t steps) : call_(call) {
    const fused::Attributes& given = call.attributes;
    Call::require(given.columns > 0 && given.columns < INT32_MAX && steps > 0,
                  "the layer's sizes are out of range");
    work = {.rows = input.rows(),
            .outputs = static_cast<std::size_t>(given.columns),
            .layout = {call.panel(), steps, given.gated != 0},
            .input = input.data,
            .input_stride = steps,
            .epilogue = call.activation(),
            .out_stride = static_cast<std::size_t>(given.columns)};
    work.bias = call.vector<float>("bias", stored());
    shape_ = input.with_width(work.outputs);
  }

  [[nodiscard]] std::size_t stored() const { return work.layout.stored(work.outputs); }

  void run(void (*multiply)(const Product&), std::size_t tile_rows) {
    constexpr std::size_t kRowsAThread = 48;
    multiply_ = multiply;
    const Quantised quantised(call_, shape_);
    work.out = call_.output<float>("output", shape_, call_.attributes.only_quantised == 0);
    if (work.rows == 0) return;
    if (call_.threads == 1 || work.rows >= kRowsAThread * call_.threads) {
      by_rows(quantised, tile_rows);
    } else {
      by_columns(quantised);
    }
  }

  Product work;

 private:
  /// With few rows the GEMM is bound by reading the weights, so the threads split the columns.
  void by_columns(const Quantised& quantised) {
    const PanelLayout& layout = work.layout;
    if (work.out == nullptr) work.out = scratch_floats(work.rows * work.outputs, Scratch::results);
    const std::size_t panels = stored() / layout.width;
    const std::size_t parts = std::min(call_.threads, panels);
    call_.parallel(parts, [&](std::size_t index) {
      const std::size_t first = panels * index / parts * layout.outputs_a_panel();
      const std::size_t end = panels * (index + 1) / parts * layout.outputs_a_panel();
      const std::size_t column = layout.column_of(first);
      Product part = work;
      part.outputs = std::min(work.outputs, end) - first;
      part.weights = static_cast<const float*>(work.weights) + layout.cell(0, column);
      part.bias += column;
      if (part.weight_sums != nullptr) part.weight_sums += column;
      if (part.column_scales != nullptr) part.column_scales += column;
      part.out += first;
      part.scratch = scratch_floats(part.rows * layout.width);
      multiply_(part);
    });
    if (!quantised.wanted()) return;
    call_.for_rows(work.rows, work.outputs, [&](std::size_t row, float* scratch) {
      quantised.set(row, work.out + (row * work.outputs), scratch);
    });
  }

  /// A block's inputs stay in the second-level cache, and so do results that are to be quantised.
  void by_rows(const Quantised& quantised, std::size_t tile_rows) const {
    constexpr std::size_t kCachedCells = 96 * std::size_t{1024};
    const std::size_t cells = work.layout.steps + (quantised.wanted() ? work.outputs : 0);
    const std::size_t most = std::clamp<std::size_t>(kCachedCells / cells, 64, 288);
    const std::size_t blocks = round_up(work.rows, most * call_.threads) / most;
    const auto start_of = [&](std::size_t block) {
      return std::min(work.rows, round_up(work.rows * block / blocks, tile_rows));
    };
    call_.parallel(blocks, [&](std::size_t block) {
      const std::size_t first = start_of(block);
      Product part = work;
      part.rows = start_of(block + 1) - first;
      if (part.rows == 0) return;
      part.input = static_cast<const float*>(work.input) + (first * work.layout.steps);
      if (part.row_scales != nullptr) part.row_scales += first;
      part.out = work.out == nullptr ? scratch_floats(part.rows * work.outputs, Scratch::results)
                                     : work.out + (first * work.outputs);
      part.scratch = scratch_floats(std::max(part.rows * work.layout.width, work.outputs));
      multiply_(part);
      for (std::size_t row = 0; row < part.rows; ++row) {
        quantised.set(first + row, part.out + (row * work.outputs), part.scratch);
      }
    });
  }

  const Call& call_;
  Shape shape_;
  void (*multiply_)(const Product&) = nullptr;
};

}  // namespace

void run_linear(const Call& call) {
  const fused::Attributes& given = call.attributes;
  const auto input = call.input<std::uint8_t>("input");
  Call::require(given.zero_point >= 0 && given.zero_point <= UINT8_MAX &&
                    input.width() % kDepthStep == 0 && input.width() <= kMostDepth,
                "the layer's sizes are out of range");
  Gemm gemm(call, input, input.width() / 4);
  Product& work = gemm.work;
  work.weights = call.vector<std::int8_t>("weights", gemm.stored() * input.width());
  work.row_scales = call.vector<float>("input_scales", input.rows());
  work.zero_point = static_cast<int>(given.zero_point);
  work.terms = static_cast<int>(given.terms);
  work.weight_sums = call.vector<std::int32_t>("weight_sums", gemm.stored());
  work.column_scales = call.vector<float>("weight_scales", gemm.stored());
  gemm.run(call.kernels.multiply_int8, call.kernels.int8_rows);
}

void run_dense(const Call& call) {
  const auto input = call.input<float>("input");
  Gemm gemm(call, input, input.width());
  gemm.work.weights = call.vector<float>("weights", gemm.stored() * input.width());
  gemm.run(call.kernels.multiply_float32, call.kernels.float32_rows);
}

void run_position_dense(const Call& call) {
  const auto input = call.input<float>("input");
  const auto known = call.input<float>("known_inputs");
  const auto results = call.input<float>("known_outputs");
  Call::require(results.rows() == known.rows() && known.width() == input.width() &&
                    std::cmp_equal(results.width(), call.attributes.columns) &&
                    call.attributes.quantised_max == 0,
                "the known rows do not fit the layer");
  const std::size_t rows = input.size == 0 || input.shape.size() != 3 ? 0 : input.shape[1];
  const std::size_t first = (known.rows() - std::min(rows, known.rows())) / 2;
  bool is_known = rows > 0 && rows <= known.rows();
  for (std::size_t row = 0; is_known && row < input.rows(); row += rows) {
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): equal bits are what counts.
    is_known = std::memcmp(input.row(row), known.row(first), rows * input.width() * 4) == 0;
  }
  if (!is_known) {
    run_dense(call);
    return;
  }
  const Shape shape = input.with_width(results.width());
  const Quantised unused(call, shape);
  auto* out = call.output<float>("output", shape);
  for (std::size_t row = 0; row < input.rows(); row += rows) {
    out = std::copy_n(results.row(first), rows * results.width(), out);
  }
}

void run_dense16(const Call& call) {
  const auto input = call.input<float>("input");
  const std::size_t width = input.width();
  Call::require(width <= kMostDepth, "the layer's sizes are out of range");
  const std::size_t steps = round_up(width, 2) / 2;
  Gemm gemm(call, input, steps);
  const auto* factors = call.vector<float>("input_factors", width);
  float* const cells = scratch_floats(input.rows() * (steps + 1), Scratch::inputs);
  float* const scales = cells + (input.rows() * steps);
  call.for_rows(input.rows(), width, [&](std::size_t row, float* /*scratch*/) {
    scales[row] = call.kernels.quantise_int16(
        input.row(row), width, factors, reinterpret_cast<std::int16_t*>(cells + (row * steps)));
  });
  Product& work = gemm.work;
  work.input = cells;
  work.row_scales = scales;
  work.weights = call.vector<std::int16_t>("weights", gemm.stored() * 2 * steps);
  work.column_scales = call.vector<float>("weight_scales", gemm.stored());
  gemm.run(call.kernels.multiply_int16, call.kernels.float32_rows);
}

}  // namespace ortune::kernels
