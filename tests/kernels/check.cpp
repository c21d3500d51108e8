// Holds one set of kernels, ORTUNE_KERNELS, to the reference on seeded random work. It needs no
// library, so that it can be built for any processor. Buffers have their exact sizes, for
// AddressSanitizer.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <vector>

#include "base/hadamard.h"
#include "draw.h"

namespace ortune::kernels {
namespace {

class Case : public Draw {
 public:
  using Draw::Draw;

  bool passes() {
    quantise();
    quantise_int16();
    normalise();
    multiply_int8();
    multiply_int16();
    multiply_float32();
    attend();
    return passed();
  }

 private:
  void quantise() {
    const std::size_t rotation = one_in(2) ? 0 : kLeastRotation << between(0, 2);
    const std::size_t width = rotation > 0 ? rotation * size(3) : size(200);
    Values token = values(width, std::pow(10.0F, static_cast<float>(between(-36, 34))));
    const bool broken = one_in(8);
    if (broken) token[size(static_cast<int>(width)) - 1] = one_in(2) ? NAN : -INFINITY;
    const Values smoothing = values(width);
    const Values offset = values(width);
    Values scratch(width);
    Quantisation how{.smoothing = or_none(smoothing),
                     .offset = or_none(offset),
                     .rotation = rotation,
                     .top = between(2, 255)};
    how.zero_point = between(1, how.top - 1);
    std::vector<std::uint8_t> wanted(round_up(width, kDepthStep));
    std::vector<std::uint8_t> actual(wanted.size(), 7);
    const float scale =
        kReference.quantise(token.data(), width, how, wanted.data(), scratch.data());
    const float ours =
        ORTUNE_KERNELS.quantise(token.data(), width, how, actual.data(), scratch.data());
    expect(broken ? std::isnan(ours) : std::abs(ours - scale) <= 1e-6 * scale, "a token's scale");
    int off = 0;
    for (std::size_t i = 0; !broken && i < wanted.size(); ++i) {
      expect(actual[i] <= how.top, "a byte is out of range");
      off += std::abs(actual[i] - wanted[i]);
    }
    expect(off <= 2, "a token's bytes");  // A value may lie just between two steps.
  }

  void quantise_int16() {
    const std::size_t width = size(200);
    Values token = values(width, std::pow(10.0F, static_cast<float>(between(-36, 34))));
    const bool broken = one_in(8);
    if (broken) token[size(static_cast<int>(width)) - 1] = one_in(2) ? NAN : -INFINITY;
    const Values factors = values(width);
    std::vector<std::int16_t> wanted(round_up(width, 2));
    std::vector<std::int16_t> actual(wanted.size(), 7);
    const float scale =
        kReference.quantise_int16(token.data(), width, factors.data(), wanted.data());
    const float ours =
        ORTUNE_KERNELS.quantise_int16(token.data(), width, factors.data(), actual.data());
    expect(broken ? std::isnan(ours) : std::abs(ours - scale) <= 1e-6 * scale, "an INT16 scale");
    const auto is_near = [](int a, int b) { return std::abs(a - b) <= 1; };
    expect(broken || std::ranges::equal(actual, wanted, is_near), "a token's INT16 levels");
  }

  void normalise() {
    const std::size_t width = size(200);
    const Values input = values(width, one_in(5) ? 1e12F : 3);
    Values bias = values(width);
    if (one_in(4)) std::ranges::fill(bias, 100);  // The mean is far larger than the deviation.
    const Values residual = values(width);
    const Values gain = values(width);
    const Values shift = values(width);
    Normalisation work{width,       input.data(),   or_none(bias), or_none(residual),
                       gain.data(), or_none(shift), 1e-2F,         one_in(2)};
    const bool apart = one_in(2);
    const auto run = [&](const KernelSet& set) {
      Values out(width);
      Values sum(width);
      work.out = out.data();
      work.sum = apart ? sum.data() : out.data();
      set.normalise(work);
      out.insert(out.end(), sum.begin(), sum.end());
      return out;
    };
    expect_near(run(ORTUNE_KERNELS), run(kReference), bias[0] == 100 ? 5e-4F : 2e-5F, "a norm");
  }

  /// Often with sums that just fit 16 bits.
  std::vector<std::int8_t> panels(const Product& work, int top, std::vector<std::int32_t>& sums) {
    std::vector<std::int8_t> weights(sums.size() * work.layout.steps * 4);
    const bool extreme = one_in(3);
    for (std::size_t column = 0; column < sums.size(); ++column) {
      for (std::size_t sum = 0; sum < work.layout.steps; ++sum) {
        const int sign = one_in(2) ? 1 : -1;
        int room = 0;
        for (std::size_t term = 0; term < 4; ++term) {
          if (term % work.terms == 0) room = weight_sum_limit(top);
          const int most = std::min(room, 127);
          const int weight = extreme ? sign * most : between(-most, most);
          room -= std::abs(weight);
          sums[column] += weight;
          weights[work.layout.place<std::int8_t>(input_of_term(sum, term), column)] =
              static_cast<std::int8_t>(weight);
        }
      }
    }
    return weights;
  }

  /// Now and then it is deep enough for several blocks.
  Product any_product() {
    const std::size_t steps = one_in(25) ? 385 + size(500) : size(40);
    return {.rows = size(30),
            .outputs = size(100),
            .layout = {ORTUNE_KERNELS.panel, steps, one_in(3)},
            .input_stride = steps};
  }

  void compare(Product work, void (*KernelSet::*multiply)(const Product&), float margin) {
    const Values bias = values(work.layout.stored(work.outputs));
    Values scratch(work.rows * work.layout.width, NAN);
    Values residual;
    work.epilogue = any_epilogue(work.rows, work.outputs, residual);
    work.bias = bias.data();
    work.scratch = scratch.data();
    work.out_stride = work.outputs + between(0, 2);
    const auto run = [&](const KernelSet& set) {
      Values out(work.rows * work.out_stride);
      work.out = out.data();
      (set.*multiply)(work);
      return out;
    };
    expect_near(run(ORTUNE_KERNELS), run(kReference), margin, "a product");
  }

  void multiply_int8() {
    const int top = one_in(2) ? 255 : between(2, 255);
    Product work = any_product();
    work.input_stride = work.layout.steps = round_up(work.layout.steps, 2);
    work.zero_point = between(1, top - 1);
    work.terms = 1 << between(0, 2);
    std::vector<std::uint8_t> input(work.rows * work.layout.steps * 4,
                                    static_cast<std::uint8_t>(top));
    if (!one_in(4)) std::ranges::generate(input, [&] { return between(0, top); });
    std::vector<std::int32_t> sums(work.layout.stored(work.outputs));
    const std::vector<std::int8_t> weights = panels(work, top, sums);
    Values row_scales = values(work.rows, one_in(5) && !work.layout.gated ? 1e10F : 0.01F);
    if (one_in(8)) row_scales[0] = NAN;
    const Values column_scales = values(sums.size(), 0.005F);
    work.input = input.data();
    work.row_scales = row_scales.data();
    work.weights = weights.data();
    work.weight_sums = sums.data();
    work.column_scales = column_scales.data();
    compare(work, &KernelSet::multiply_int8, work.layout.gated ? 5e-5F : 2e-6F);
  }

  /// A row may be the same as a column, which gives the largest sum that there can be.
  void multiply_int16() {
    Product work = any_product();
    const std::size_t depth = 2 * work.layout.steps;
    const Values ones(depth, 1);
    const auto draw = [&](std::int16_t* levels) {
      const Values drawn = values(depth, 1 / std::sqrt(static_cast<float>(depth)));
      return kReference.quantise_int16(drawn.data(), depth, ones.data(), levels);
    };
    std::vector<std::int16_t> input(work.rows * depth);
    Values row_scales(work.rows);
    for (std::size_t row = 0; row < work.rows; ++row) row_scales[row] = draw(&input[row * depth]);
    Values column_scales(work.layout.stored(work.outputs));
    std::vector<std::int16_t> weights(column_scales.size() * depth);
    std::vector<std::int16_t> levels(depth);
    for (std::size_t column = 0; column < column_scales.size(); ++column) {
      column_scales[column] = draw(levels.data());
      if (one_in(4)) std::copy_n(input.begin(), depth, levels.begin());
      for (std::size_t i = 0; i < depth; ++i) {
        weights[work.layout.place<std::int16_t>(i, column)] = levels[i];
      }
    }
    work.input = input.data();
    work.row_scales = row_scales.data();
    work.weights = weights.data();
    work.column_scales = column_scales.data();
    compare(work, &KernelSet::multiply_int16, 2e-6F);
  }

  void multiply_float32() {
    Product work = any_product();
    const std::size_t steps = work.layout.steps;
    work.input_stride += between(0, 3);
    Values input = values(((work.rows - 1) * work.input_stride) + steps,
                          1 / std::sqrt(static_cast<float>(steps)));
    if (one_in(8)) input[0] = NAN;
    const Values weights = values(work.layout.stored(work.outputs) * steps);
    work.input = input.data();
    work.weights = weights.data();
    compare(work, &KernelSet::multiply_float32, 2e-5F);
  }

  void attend() {
    const std::size_t longest = one_in(6) ? 300 : 40;
    Head work{.end_query = size(static_cast<int>(longest)),
              .key_count = size(static_cast<int>(longest)),
              .width = size(70)};
    if (work.end_query > kQueryBlock && one_in(2)) work.first_query = kQueryBlock;
    if (one_in(2)) work.ahead = size(100);
    if (one_in(3)) {
      work.back = size(100);
      work.key_count = std::max(work.key_count, work.end_query);
    }
    const std::size_t stride = work.width + between(0, 2);
    const std::size_t positions = std::max(work.end_query, work.key_count);
    const Values queries = values(work.end_query * stride, one_in(5) ? 8 : 1);
    const Values keys = values(work.key_count * stride);
    const Values mixed = values(work.key_count * stride);
    const Values query_gain = values(work.width);
    const Values key_gain = values(work.width);
    const std::size_t rotated = one_in(2) ? 0 : size(static_cast<int>(work.width)) / 2 * 2;
    const Values cosines = values(positions * rotated, 0.7F);
    const Values sines = values(positions * rotated, 0.7F);
    const std::size_t bias_stride = one_in(3) ? 0 : work.key_count;
    Values bias = values(((work.end_query - 1) * bias_stride) + work.key_count);
    const float hidden = one_in(2) ? -INFINITY : std::numeric_limits<float>::lowest();
    std::ranges::replace_if(bias, [](float value) { return value > 0.5; }, hidden);
    Values scratch(attention_scratch(work), NAN);
    work.queries = {queries.data(), stride};
    work.keys = {keys.data(), stride};
    work.values = {mixed.data(), stride};
    work.bias = {or_none(bias), bias_stride};
    work.rotary = {rotated, one_in(2), {cosines.data(), rotated}, {sines.data(), rotated}};
    work.query_gain = or_none(query_gain);
    work.key_gain = or_none(key_gain);
    work.epsilon = 0.01F;
    work.slope = one_in(3) ? 0.125F : 0;
    work.scale = 1 / std::sqrt(static_cast<float>(work.width));
    work.out_stride = stride;
    work.scratch = scratch.data();
    const auto run = [&](const KernelSet& set) {
      Values out(queries.size());
      work.out = out.data();
      set.attend(work);
      return out;
    };
    expect_near(run(ORTUNE_KERNELS), run(kReference), 3e-5F, "attention");
  }
};

}  // namespace
}  // namespace ortune::kernels

int main() {
  constexpr unsigned kCases = 1000;
  unsigned passed = 0;
  for (unsigned seed = 0; seed < kCases; ++seed) {
    passed += ortune::kernels::Case(seed).passes() && ortune::kernels::maps_pass(seed) ? 1 : 0;
  }
  std::printf("%s: %u of %u\n", ortune::kernels::ORTUNE_KERNELS.name, passed, kCases);
  return passed == kCases ? 0 : 1;
}
