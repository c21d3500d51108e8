#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ortune/data_type.h"
#include "ortune/export.h"

namespace ortune {

using Shape = std::vector<std::int64_t>;

/// For example `[2, 384]`.
ORTUNE_API std::string to_string(const Shape& shape);

/// A dense, row-major array in host memory. Copies share the elements.
class ORTUNE_API Tensor {
 public:
  Tensor() = default;
  /// Allocates zeros, or empty strings.
  Tensor(DataType type, Shape shape);

  /// Wraps memory without copying it. The memory must outlive the tensor and its copies, unless
  /// `owner` keeps it alive. Throws if its size does not match the type and shape.
  static Tensor view(DataType type, Shape shape, std::span<std::byte> bytes,
                     std::shared_ptr<const void> owner = {});
  /// Like the overload above, but the view is read-only.
  static Tensor view(DataType type, Shape shape, std::span<const std::byte> bytes,
                     std::shared_ptr<const void> owner = {});
  /// Wraps a vector, array or span; read-only if its elements are const.
  template <std::ranges::contiguous_range Range>
    requires std::ranges::borrowed_range<Range>
  static Tensor view(Range&& values, Shape shape) {
    constexpr DataType kType = kDataTypeOf<std::ranges::range_value_t<Range>>;
    static_assert(kType != DataType::undefined, "not a tensor element type");
    const std::span elements(std::forward<Range>(values));
    if constexpr (requires { std::as_writable_bytes(elements); }) {
      return view(kType, std::move(shape), std::span<std::byte>(std::as_writable_bytes(elements)));
    } else {
      return view(kType, std::move(shape), std::span<const std::byte>(std::as_bytes(elements)));
    }
  }
  static Tensor from_strings(std::vector<std::string> values, Shape shape);

  [[nodiscard]] DataType type() const noexcept { return type_; }
  [[nodiscard]] const Shape& shape() const noexcept { return shape_; }
  /// The number of elements.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// The elements' memory; empty for strings.
  [[nodiscard]] std::span<const std::byte> bytes() const noexcept { return bytes_; }
  /// Throws for a read-only view.
  [[nodiscard]] std::span<std::byte> mutable_bytes() const;

  /// Typed access. Throws unless `T` is the element type.
  template <class T>
  [[nodiscard]] std::span<const T> data() const {
    require_type(kDataTypeOf<T>);
    return {reinterpret_cast<const T*>(bytes_.data()), size_};
  }
  template <class T>
  [[nodiscard]] std::span<T> mutable_data() const {
    require_type(kDataTypeOf<T>);
    return {reinterpret_cast<T*>(mutable_bytes().data()), size_};
  }
  [[nodiscard]] std::span<const std::string> strings() const;

  /// A view of `count` entries of the first axis. Throws for strings and packed types.
  [[nodiscard]] Tensor rows(std::size_t first, std::size_t count) const;

  /// Converts any numeric type to doubles. A complex element gives its real, then imaginary part.
  [[nodiscard]] std::vector<double> to_doubles() const;

 private:
  void require_type(DataType wanted) const;

  DataType type_ = DataType::undefined;
  Shape shape_;
  std::size_t size_ = 0;
  std::span<const std::byte> bytes_;
  bool writable_ = false;
  std::shared_ptr<const void> owner_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// The inputs or the outputs of one call.
using Tensors = std::vector<NamedTensor>;

}  // namespace ortune
