#pragma once

// The work of the kernels for feature maps, which lie as `[picture][row][column][channel]`.

#include <cstddef>
#include <cstdint>

#include "base/epilogue.h"
#include "base/panels.h"
#include "base/window.h"
#include "base/winograd.h"

namespace ortune::kernels {

struct Rows {
  const float* data = nullptr;
  std::size_t stride = 0;
};

/// What becomes of a result: `activation(result + residual)`, or `activation(result) + residual`.
struct Epilogue {
  fused::Activation activation = fused::Activation::none;
  float slope = 1;
  Rows residual;  ///< May be null.
  bool residual_last = false;

  /// The same for a result that starts at this row and column.
  [[gnu::always_inline]] [[nodiscard]] Epilogue from(std::size_t row, std::size_t column) const {
    Epilogue moved = *this;
    if (residual.data != nullptr) moved.residual.data += (row * residual.stride) + column;
    return moved;
  }
  /// Whether it is `max(least(), result + residual)`, which needs no loop of its own.
  [[gnu::always_inline]] [[nodiscard]] bool is_simple() const {
    return activation == fused::Activation::none ||
           (activation == fused::Activation::relu && !residual_last);
  }
  [[gnu::always_inline]] [[nodiscard]] float least() const {
    return activation == fused::Activation::relu ? 0 : -__builtin_inff();
  }
};

/// Some channels of a tensor, each pixel of which stands for a square of `1 << shift` on a side.
template <class T>
struct MapPart {
  const T* data = nullptr;
  std::size_t stride = 0;
  std::size_t channels = 0;
  std::size_t shift = 0;
};

/// The parts side by side, and a window's sweeps over them.
template <class T>
struct Maps {
  [[gnu::always_inline]] [[nodiscard]] const T* pixel(const MapPart<T>& part, std::size_t picture,
                                                      std::size_t row, std::size_t column) const {
    const std::size_t line = ((picture * y.size) + row) >> part.shift;
    return part.data + (((line * (x.size >> part.shift)) + (column >> part.shift)) * part.stride);
  }

  const MapPart<T>* parts = nullptr;
  std::size_t part_count = 0;
  std::size_t channels = 0;
  Sweep y;
  Sweep x;
};

/// Copies the window at each of some places into a row, as `[row][column][channel]`.
template <class T>
struct Patches {
  Maps<T> input;
  std::size_t first = 0;  ///< The places are counted through all pictures.
  std::size_t count = 0;
  T padding{};  ///< It also fills each row up to `out_stride`.
  T* out = nullptr;
  std::size_t out_stride = 0;
};

struct Pixels {
  Rows rows;
  std::size_t count = 0;
  std::size_t channels = 0;
};

/// `out = epilogue(input * gain + shift)`. `out` may be the input.
struct Combination {
  Pixels input;
  const float* gain = nullptr;  ///< For each channel. Either may be null.
  const float* shift = nullptr;
  Epilogue epilogue;
  float* out = nullptr;
  std::size_t out_stride = 0;
};

/// One row of a depthwise convolution or a pooling. The input is one part, with no shift.
struct Slide {
  enum class Kind : std::uint8_t { weighted, largest, mean, mean_with_padding };

  Maps<float> input;
  Kind kind = Kind::weighted;
  const float* weights = nullptr;  ///< `[row][column][channel]`.
  const float* bias = nullptr;
  std::size_t row = 0;  ///< Counted through all pictures.
  float* out = nullptr;
};

/// Some tiles and some outputs of a 3 x 3 convolution with strides of 1; see base/winograd.h.
struct Tiles {
  [[gnu::always_inline]] [[nodiscard]] std::size_t across() const {
    return (input.x.count + side - 1) / side;
  }
  [[gnu::always_inline]] [[nodiscard]] std::size_t down() const {
    return (input.y.count + side - 1) / side;
  }
  /// From one position's transformed inputs to the next. An odd number of cache lines keeps the
  /// positions in different sets of the cache.
  [[gnu::always_inline]] [[nodiscard]] std::size_t position_stride() const {
    return round_up(count * input.channels, 32) + 16;
  }
  [[gnu::always_inline]] [[nodiscard]] std::size_t scratch_size() const {
    return ((winograd::positions(side) + 1) * position_stride()) +
           (count * (winograd::positions(side) + 1) * panel);
  }

  Maps<float> input;
  std::size_t side = 0;
  std::size_t first = 0;  ///< The tiles are counted through all pictures.
  std::size_t count = 0;
  std::size_t panel = 0;
  std::size_t outputs = 0;
  // These four start at the first of `outputs`, and the last two at the first picture.
  const float* weights = nullptr;
  const float* bias = nullptr;  ///< For each stored column.
  Epilogue epilogue;
  float* out = nullptr;
  std::size_t out_stride = 0;
  float* scratch = nullptr;
};

}  // namespace ortune::kernels
