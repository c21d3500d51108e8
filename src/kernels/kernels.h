#pragma once

// The arithmetic of the fused operators, on plain memory and on one thread. A token's result never
// depends on the tokens beside it.

#include <cstddef>
#include <cstdint>

#include "base/panels.h"

namespace ortune::kernels {

/// Quantisation to uint8: `round(value * smoothing / scale) + zero_point`, from 0 to `top`.
struct Quantisation {
  const float* smoothing = nullptr;  ///< For each value; null for none.
  int zero_point = 128;
  int top = 255;
};

/// The scale of a token of zeros.
inline constexpr float kLeastScale = 1e-30F;

/// `out = layer_norm(sum)`, where `sum = input + bias + residual`, for one token.
struct Normalisation {
  std::size_t width = 0;
  const float* input = nullptr;
  const float* bias = nullptr;      ///< May be null.
  const float* residual = nullptr;  ///< May be null.
  const float* gain = nullptr;
  const float* shift = nullptr;
  float epsilon = 0;
  float* sum = nullptr;  ///< May be `out`.
  float* out = nullptr;
};

/// `out = activation((input - zero_point) × weights * scales + bias)`.
struct Product {
  std::size_t rows = 0;
  std::size_t depth = 0;  ///< Padded.
  std::size_t columns = 0;
  const std::uint8_t* input = nullptr;
  const float* row_scales = nullptr;
  int zero_point = 0;
  const std::int8_t* weights = nullptr;  ///< In panels.
  int terms = 1;  ///< How many products a sum of 16 bits is known to hold: 1, 2 or 4.
  // For each column, padding included.
  const std::int32_t* weight_sums = nullptr;
  const float* column_scales = nullptr;
  const float* bias = nullptr;
  bool gelu = false;
  float* out = nullptr;
  std::size_t out_stride = 0;
};

struct Rows {
  const float* data = nullptr;
  std::size_t stride = 0;
};

/// `out = softmax(scale * (queries + query_bias) keys' + mask) values`, for one head of one text.
struct Head {
  std::size_t query_count = 0;
  std::size_t key_count = 0;  ///< At least 1.
  std::size_t width = 0;
  Rows queries;
  Rows keys;
  Rows values;
  Rows mask;                          ///< May be null.
  const float* query_bias = nullptr;  ///< May be null.
  float scale = 1;
  float* out = nullptr;
  std::size_t out_stride = 0;
  float* scratch = nullptr;  ///< attention_scratch() floats.
};

/// Attention takes this many queries at a time.
inline constexpr std::size_t kQueryBlock = 48;

constexpr std::size_t attention_scratch(std::size_t key_count, std::size_t width) {
  const std::size_t keys = round_up(key_count, kColumnStep);
  const std::size_t columns = round_up(width, kColumnStep);
  return (2 * keys * columns) + (kQueryBlock * (keys + kPanelColumns + (2 * columns) + 1));
}

struct KernelSet {
  const char* name;
  /// Writes `round_up(width, kDepthStep)` bytes. Returns the scale: NaN if a value is not finite.
  float (*quantise)(const float* token, std::size_t width, const Quantisation& how,
                    std::uint8_t* out);
  void (*normalise)(const Normalisation& work);
  void (*multiply)(const Product& work);
  void (*attend)(const Head& work);
  // For measuring the arithmetic peak; see simd/peak.h.
  std::size_t (*spin_int8)() = nullptr;
  std::size_t (*spin_float32)() = nullptr;
};

/// Plain loops, which define what the others compute.
extern const KernelSet kReference;
// Each exists only in a build for its kind of processor.
extern const KernelSet kAvx2;
extern const KernelSet kAvxVnni;
extern const KernelSet kAvx512Vnni;
extern const KernelSet kNeonDot;

}  // namespace ortune::kernels
