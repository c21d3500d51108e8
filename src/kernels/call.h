#pragma once

#include <functional>
#include <span>

#include "base/fused_operators.h"
#include "kernels/kernels.h"
#include "ort/library.h"
#include "ortune/tensor.h"

namespace ortune::kernels {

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

/// One run of a node. Any model may use these operators, so each validates all of its operands.
struct Call {
  template <class T>
  [[nodiscard]] Operand<T> input(std::string_view name) const {
    Operand<T> operand;
    operand.data = static_cast<const T*>(read(signature.input(name), operand.shape, operand.size));
    return operand;
  }
  /// An input of `count` numbers. Null if it is `optional`, and is left out.
  template <class T>
  [[nodiscard]] const T* vector(std::string_view name, std::size_t count,
                                bool optional = false) const {
    const Operand<T> operand = input<T>(name);
    require(operand.size == count || (optional && operand.size == 0),
            "a vector has the wrong size");
    return operand.row(0);
  }
  /// An output that is not `wanted` becomes an empty tensor, and this returns null.
  template <class T>
  [[nodiscard]] T* output(std::string_view name, const Shape& shape, bool wanted = true) const {
    void* data = write(signature.output(name), wanted ? shape : Shape(1));
    return wanted ? static_cast<T*>(data) : nullptr;
  }

  /// The width of the panels that the node's weights are packed in.
  [[nodiscard]] std::size_t panel() const;
  /// With no residual.
  [[nodiscard]] Epilogue activation() const;

  /// Runs the tasks on the session's thread pool.
  void parallel(std::size_t count, const std::function<void(std::size_t)>& task) const;
  /// Calls `each` for every row, on several threads if there are enough numbers in all. It
  /// also gets working memory for one row.
  void for_rows(std::size_t rows, std::size_t width,
                const std::function<void(std::size_t, float*)>& each) const;

  static void require(bool holds, const char* fault);
  const void* read(std::size_t index, Shape& shape, std::size_t& size) const;
  [[nodiscard]] void* write(std::size_t index, const Shape& shape) const;

  const ort::Library& library;
  ort::OrtKernelContext* context;
  const fused::Signature& signature;
  const fused::Attributes& attributes;
  const KernelSet& kernels;
  std::size_t threads;
};

enum class Scratch : std::uint8_t { work, inputs, results };

/// Thread-local memory, aligned to a cache line. It is valid until this thread asks for that kind
/// again.
float* scratch_floats(std::size_t count, Scratch kind = Scratch::work);

}  // namespace ortune::kernels
