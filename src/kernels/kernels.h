#pragma once

// The arithmetic of the fused operators, on plain memory and on one thread. A token's result never
// depends on the tokens beside it.

#include <cstddef>
#include <cstdint>

#include "kernels/maps.h"

namespace ortune::kernels {

/// Quantisation to uint8: `round(hadamard(value * smoothing + offset) / scale) + zero_point`, from
/// 0 to `top`.
struct Quantisation {
  const float* smoothing = nullptr;  ///< For each value; null for none.
  const float* offset = nullptr;     ///< Likewise.
  std::size_t rotation = 0;          ///< See is_rotation(); 0 for none.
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
  const float* shift = nullptr;  ///< May be null.
  float epsilon = 0;
  bool rms = false;      ///< The mean is not subtracted.
  float* sum = nullptr;  ///< May be `out`.
  float* out = nullptr;
};

/// `out = epilogue(input × weights + bias)`, or that times a second such product if it is gated.
/// In integers, the product is `(input - zero_point) × weights * scales`.
struct Product {
  std::size_t rows = 0;
  std::size_t outputs = 0;
  PanelLayout layout;
  const void* input = nullptr;   ///< `layout.steps` cells for each row.
  std::size_t input_stride = 0;  ///< In cells.
  const void* weights = nullptr;
  const float* bias = nullptr;  ///< For each stored column.
  Epilogue epilogue;
  float* out = nullptr;
  std::size_t out_stride = 0;
  float* scratch = nullptr;  ///< `rows * layout.width` floats.

  // Only in integers.
  const float* row_scales = nullptr;
  const float* column_scales = nullptr;  ///< For each stored column.

  // Only in INT8.
  int zero_point = 0;
  int terms = 1;  ///< How many products a sum of 16 bits is known to hold: 1, 2 or 4.
  const std::int32_t* weight_sums = nullptr;  ///< For each stored column.
};

/// RoPE: the first `width` values of a head become `x * cosines + turned(x) * sines`, where each
/// pair `(a, b)` is turned to `(-b, a)`.
struct Rotary {
  std::size_t width = 0;     ///< 0 for none.
  bool interleaved = false;  ///< A pair is two neighbours, and not one value from each half.
  Rows cosines;
  Rows sines;
};

inline constexpr std::size_t kAllKeys = std::size_t{1} << 30U;

/// `out = softmax(scale * queries keys' + bias - slope * distance) values`, for some queries of one
/// head of one text. Queries and keys are first normalised, and then rotated.
struct Head {
  /// The keys that the queries from `first` to before `end` see. That is at least one for each.
  [[gnu::always_inline]] [[nodiscard]] std::size_t first_key(std::size_t first) const {
    return first < back ? 0 : first + 1 - back;
  }
  [[gnu::always_inline]] [[nodiscard]] std::size_t end_key(std::size_t end) const {
    return end - 1 + ahead < key_count ? end - 1 + ahead : key_count;
  }

  std::size_t first_query = 0;  ///< A multiple of kQueryBlock.
  std::size_t end_query = 0;
  std::size_t key_count = 0;
  std::size_t width = 0;
  // All of these start at the text's first token.
  Rows queries;
  Rows keys;
  Rows values;
  Rows bias;  ///< May be null.
  Rotary rotary;
  const float* query_gain = nullptr;  ///< Of an RMSNorm; null for none.
  const float* key_gain = nullptr;
  float epsilon = 0;
  /// How many keys a query sees on each side, counting its own.
  std::size_t back = kAllKeys;
  std::size_t ahead = kAllKeys;
  float slope = 0;
  float scale = 1;
  float* out = nullptr;
  std::size_t out_stride = 0;
  float* scratch = nullptr;  ///< attention_scratch() floats.
};

/// Attention takes at most this many queries and keys at a time.
inline constexpr std::size_t kQueryBlock = 64;
inline constexpr std::size_t kKeyBlock = 96;

inline std::size_t attention_scratch(const Head& work) {
  const std::size_t keys = work.end_key(work.end_query) - work.first_key(work.first_query);
  return (kQueryBlock * (kKeyBlock + (3 * round_up(work.width, 16)))) + (2 * keys * work.width);
}

struct KernelSet {
  const char* name;
  std::size_t panel;         ///< The width of the weights' panels.
  std::size_t int8_rows;     ///< Of a tile. A GEMM is fastest on a multiple of it.
  std::size_t float32_rows;  ///< Also in INT16.
  bool saturates;   ///< It sums 8-bit products in 16 bits, and is slow on full-range weights.
  bool int16_pays;  ///< Its INT16 GEMM is at least as fast as its FP32 one.
  /// Writes `round_up(width, kDepthStep)` bytes. Returns the scale: NaN if a value is not finite.
  /// `scratch` has `width` floats, and may be `token`.
  float (*quantise)(const float* token, std::size_t width, const Quantisation& how,
                    std::uint8_t* out, float* scratch);
  /// Quantises `token * factors` to kInt16Norm. Writes `round_up(width, 2)` values.
  float (*quantise_int16)(const float* token, std::size_t width, const float* factors,
                          std::int16_t* out);
  void (*normalise)(const Normalisation& work);
  void (*multiply_int8)(const Product& work);
  void (*multiply_int16)(const Product& work);
  void (*multiply_float32)(const Product& work);
  void (*attend)(const Head& work);
  void (*gather_floats)(const Patches<float>& work);
  void (*gather_bytes)(const Patches<std::uint8_t>& work);
  void (*convolve_tiles)(const Tiles& work);
  void (*slide)(const Slide& work);
  void (*combine)(const Combination& work);
  /// Writes each channel's sum over at least one pixel.
  void (*add_up)(const Pixels& input, float* out);
  /// These two quantise pixels with one scale for all. Of `how`, they take no offset or rotation.
  float (*scale_of)(const Pixels& input, const Quantisation& how);
  void (*quantise_pixels)(const Pixels& input, const Quantisation& how, float scale,
                          std::uint8_t* out);
  // For measuring the arithmetic peak; see simd/peak.h.
  std::size_t (*spin_int8)() = nullptr;
  std::size_t (*spin_float32)() = nullptr;
};

/// Plain loops, which define what the others compute.
extern const KernelSet kReference;
// Each exists only in a build for its kind of processor.
extern const KernelSet kAvx2;
extern const KernelSet kAvxVnni;
extern const KernelSet kAvx512;
extern const KernelSet kAvx512Vnni;
extern const KernelSet kNeonDot;

}  // namespace ortune::kernels
