#pragma once

// Seeded random work for one set of kernels, ORTUNE_KERNELS, and what is expected of its results.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "kernels/kernels.h"

#ifndef ORTUNE_KERNELS
#define ORTUNE_KERNELS kReference
#endif

namespace ortune::kernels {

using Values = std::vector<float>;

class Draw {
 public:
  explicit Draw(unsigned seed) : seed_(seed), random_(seed) {}

  [[nodiscard]] bool passed() const { return passed_; }

 protected:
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

  /// Of a result with so many rows and columns. `residual` is given its values.
  Epilogue any_epilogue(std::size_t rows, std::size_t columns, Values& residual) {
    Epilogue end{one_in(3) ? fused::Activation::relu
                           : static_cast<fused::Activation>(between(0, fused::kActivations - 1)),
                 one_in(2) ? 1 : 1.702F};
    if (one_in(2)) return end;
    end.residual.stride = columns + between(0, 2);
    residual = values(((rows - 1) * end.residual.stride) + columns);
    end.residual.data = residual.data();
    end.residual_last = one_in(2);
    return end;
  }

 private:
  unsigned seed_;
  std::mt19937 random_;
  bool passed_ = true;
};

/// Checks the kernels for feature maps.
bool maps_pass(unsigned seed);

}  // namespace ortune::kernels
