#pragma once

#include <functional>
#include <span>

#include "kernels/kernels.h"
#include "ort/library.h"
#include "ortune/tensor.h"

namespace ortune::kernels {

/// The attributes of all operators. One that a node lacks is 0.
struct Parameters {
  std::int64_t out_top = 0;  ///< Not 0: the result is quantised too, for a `Linear`.
  std::int64_t out_zero_point = 0;
  std::int64_t keep_sum = 0;
  std::int64_t columns = 0;
  std::int64_t zero_point = 0;
  std::int64_t terms = 0;
  std::int64_t gelu = 0;
  std::int64_t heads = 0;
  std::int64_t query_start = 0;
  std::int64_t key_start = 0;
  std::int64_t value_start = 0;
  std::int64_t zero_nan = 0;
  std::int64_t maximum = 0;
  float epsilon = 0;
  float scale = 0;
};

/// An input, seen as rows along its last axis. One that is left out is an empty tensor.
template <class T>
struct Operand {
  [[nodiscard]] std::size_t width() const { return shape.empty() ? 1 : shape.back(); }
  [[nodiscard]] std::size_t rows() const { return size == 0 ? 0 : size / width(); }
  /// Null if it is left out.
  [[nodiscard]] const T* row(std::size_t index) const {
    return size == 0 ? nullptr : data + (index * width());
  }
  [[nodiscard]] Shape with_width(std::size_t columns) const {
    Shape result = shape.empty() ? Shape(1) : shape;
    result.back() = static_cast<std::int64_t>(columns);
    return result;
  }

  const T* data = nullptr;
  std::size_t size = 0;
  Shape shape;
};

/// One run of a node. Any graph may name these operators, so each checks all that it is given.
struct Call {
  template <class T>
  [[nodiscard]] Operand<T> input(std::size_t index) const {
    Operand<T> operand;
    operand.data = static_cast<const T*>(read(index, operand.shape, operand.size));
    return operand;
  }
  /// An input of `count` numbers. Null if it is `optional`, and is left out.
  template <class T>
  [[nodiscard]] const T* vector(std::size_t index, std::size_t count, bool optional = false) const {
    const Operand<T> operand = input<T>(index);
    require(operand.size == count || (optional && operand.size == 0),
            "a vector has the wrong size");
    return operand.row(0);
  }
  /// Null, and an empty tensor, unless it is `wanted`.
  template <class T>
  [[nodiscard]] T* output(std::size_t index, const Shape& shape, bool wanted = true) const {
    void* data = write(index, wanted ? shape : Shape(1));
    return wanted ? static_cast<T*>(data) : nullptr;
  }

  /// Runs the tasks on the session's thread pool.
  void parallel(std::size_t count, const std::function<void(std::size_t)>& task) const;
  /// Calls `each` for every row, on several threads if there are enough numbers in all.
  void for_rows(std::size_t rows, std::size_t width,
                const std::function<void(std::size_t)>& each) const;

  static void require(bool holds, const char* fault);
  const void* read(std::size_t index, Shape& shape, std::size_t& size) const;
  [[nodiscard]] void* write(std::size_t index, const Shape& shape) const;

  const ort::Library& library;
  ort::OrtKernelContext* context;
  const Parameters& parameters;
  const KernelSet& kernels;
  std::size_t threads;
};

/// Memory of this thread, aligned to a cache line, until its next call.
float* scratch_floats(std::size_t count);

}  // namespace ortune::kernels
