// Holds one set of kernels, ORTUNE_KERNELS, to the reference on seeded random work. It needs no
// library, so that it can be built for any processor. Buffers have their exact sizes, for
// AddressSanitizer.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <random>
#include <vector>

#include "kernels/kernels.h"

#ifndef ORTUNE_KERNELS
#define ORTUNE_KERNELS kReference
#endif

namespace ortune::kernels {
namespace {

using Values = std::vector<float>;

class Case {
 public:
  explicit Case(unsigned seed) : seed_(seed), random_(seed) {}

  bool passes() {
    quantise();
    normalise();
    multiply();
    attend();
    return passed_;
  }

 private:
  int between(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }
  bool one_in(int count) { return between(1, count) == 1; }
  std::size_t size(int most) { return one_in(6) ? 1 : between(1, most); }

  Values values(std::size_t count, float deviation = 1) {
    std::normal_distribution<float> normal(0, deviation);
    Values result(count);
    if (!one_in(10)) std::ranges::generate(result, [&] { return normal(random_); });
    return result;
  }
  const float* or_none(const Values& given) { return one_in(3) ? nullptr : given.data(); }

  void expect(bool holds, const char* what) {
    if (!holds && passed_) std::printf("seed %u: %s\n", seed_, what);
    passed_ = passed_ && holds;
  }
  void expect_near(const Values& actual, const Values& wanted, float margin, const char* what) {
    expect(std::ranges::equal(actual, wanted,
                              [&](float a, float b) {
                                return std::isnan(b)
                                           ? std::isnan(a)
                                           : std::abs(a - b) <= margin * (1 + std::abs(b));
                              }),
           what);
  }

  void quantise() {
    const std::size_t width = size(200);
    Values token = values(width, std::pow(10.0F, static_cast<float>(between(-36, 36))));
    const bool broken = one_in(8);
    if (broken) token[size(static_cast<int>(width)) - 1] = one_in(2) ? NAN : -INFINITY;
    const Values smoothing = values(width);
    Quantisation how{.smoothing = or_none(smoothing), .top = between(2, 255)};
    how.zero_point = between(1, how.top - 1);
    std::vector<std::uint8_t> wanted(round_up(width, kDepthStep));
    std::vector<std::uint8_t> actual(wanted.size(), 7);
    const float scale = kReference.quantise(token.data(), width, how, wanted.data());
    const float ours = ORTUNE_KERNELS.quantise(token.data(), width, how, actual.data());
    expect(broken ? std::isnan(ours) : std::abs(ours - scale) <= 1e-6 * scale, "a token's scale");
    int off = 0;
    for (std::size_t i = 0; !broken && i < wanted.size(); ++i) {
      expect(actual[i] <= how.top, "a byte is out of range");
      off += std::abs(actual[i] - wanted[i]);
    }
    expect(off <= 1, "a token's bytes");  // One value may lie just between two steps.
  }

  void normalise() {
    const std::size_t width = size(200);
    const Values input = values(width, one_in(5) ? 1e12F : 3);
    const Values bias = values(width);
    const Values residual = values(width);
    const Values gain = values(width);
    const Values shift = values(width);
    Normalisation work{width,       input.data(), or_none(bias), or_none(residual),
                       gain.data(), shift.data(), 1e-2F};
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
    expect_near(run(ORTUNE_KERNELS), run(kReference), 2e-5F, "layer norm");
  }

  /// Often with sums that just fit 16 bits.
  std::vector<std::int8_t> panels(const Product& work, int top, std::vector<std::int32_t>& sums) {
    std::vector<std::int8_t> weights(sums.size() * work.depth);
    const bool extreme = one_in(3);
    for (std::size_t column = 0; column < work.columns; ++column) {
      for (std::size_t sum = 0; sum < work.depth / 4; ++sum) {
        const int sign = one_in(2) ? 1 : -1;
        int room = 0;
        for (std::size_t term = 0; term < 4; ++term) {
          if (term % work.terms == 0) room = weight_sum_limit(top);
          const int most = std::min(room, 127);
          const int weight = extreme ? sign * most : between(-most, most);
          room -= std::abs(weight);
          sums[column] += weight;
          weights[panel_offset(input_of_term(sum, term), column, work.depth)] =
              static_cast<std::int8_t>(weight);
        }
      }
    }
    return weights;
  }

  void multiply() {
    const int top = one_in(2) ? 255 : between(2, 255);
    Product work{.rows = size(20),
                 .depth = round_up(size(150), kDepthStep),
                 .columns = size(100),
                 .zero_point = between(1, top - 1),
                 .terms = 1 << between(0, 2),
                 .gelu = one_in(2)};
    std::vector<std::uint8_t> input(work.rows * work.depth, static_cast<std::uint8_t>(top));
    if (!one_in(4)) std::ranges::generate(input, [&] { return between(0, top); });
    std::vector<std::int32_t> sums(round_up(work.columns, kColumnStep));
    const std::vector<std::int8_t> weights = panels(work, top, sums);
    Values row_scales = values(work.rows, one_in(5) ? 1e10F : 0.01F);
    if (one_in(8)) row_scales[0] = NAN;
    const Values column_scales = values(sums.size(), 0.005F);
    const Values bias = values(sums.size());
    work.input = input.data();
    work.row_scales = row_scales.data();
    work.weights = weights.data();
    work.weight_sums = sums.data();
    work.column_scales = column_scales.data();
    work.bias = bias.data();
    work.out_stride = work.columns + between(0, 2);
    const auto run = [&](const KernelSet& set) {
      Values out(work.rows * work.out_stride);
      work.out = out.data();
      set.multiply(work);
      return out;
    };
    expect_near(run(ORTUNE_KERNELS), run(kReference), 1e-6F, "a product");
  }

  void attend() {
    Head work{.query_count = size(60), .key_count = size(one_in(5) ? 300 : 40), .width = size(70)};
    const std::size_t stride = work.width + between(0, 2);
    const Values queries = values(work.query_count * stride, one_in(5) ? 8 : 1);
    const Values keys = values(work.key_count * stride);
    const Values mixed = values(work.key_count * stride);
    const Values bias = values(work.width);
    Values mask = values(work.query_count * work.key_count);
    const float hidden = one_in(2) ? -INFINITY : std::numeric_limits<float>::lowest();
    std::ranges::replace_if(mask, [](float value) { return value > 0.5; }, hidden);
    Values scratch(attention_scratch(work.key_count, work.width), NAN);
    work.queries = {queries.data(), stride};
    work.keys = {keys.data(), stride};
    work.values = {mixed.data(), stride};
    work.mask = {or_none(mask), work.key_count};
    work.query_bias = or_none(bias);
    work.scale = 1 / std::sqrt(static_cast<float>(work.width));
    work.out_stride = stride;
    work.scratch = scratch.data();
    const auto run = [&](const KernelSet& set) {
      Values out(queries.size());
      work.out = out.data();
      set.attend(work);
      return out;
    };
    expect_near(run(ORTUNE_KERNELS), run(kReference), 2e-5F, "attention");
  }

  unsigned seed_;
  std::mt19937 random_;
  bool passed_ = true;
};

}  // namespace
}  // namespace ortune::kernels

int main() {
  constexpr unsigned kCases = 1000;
  unsigned passed = 0;
  for (unsigned seed = 0; seed < kCases; ++seed) {
    passed += ortune::kernels::Case(seed).passes() ? 1 : 0;
  }
  std::printf("%s: %u of %u\n", ortune::kernels::ORTUNE_KERNELS.name, passed, kCases);
  return passed == kCases ? 0 : 1;
}
