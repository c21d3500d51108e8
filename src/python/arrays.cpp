#include "python/arrays.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <bit>

namespace ortune::python {
namespace {

using Code = nb::dlpack::dtype_code;

/// The types that NumPy has of its own.
struct NativeType {
  DataType type;
  Code code;
};

constexpr auto kNativeTypes = std::to_array<NativeType>({
    {DataType::float32, Code::Float},
    {DataType::int64, Code::Int},
    {DataType::int32, Code::Int},
    {DataType::float16, Code::Float},
    {DataType::float64, Code::Float},
    {DataType::boolean, Code::Bool},
    {DataType::uint8, Code::UInt},
    {DataType::int8, Code::Int},
    {DataType::uint16, Code::UInt},
    {DataType::int16, Code::Int},
    {DataType::uint32, Code::UInt},
    {DataType::uint64, Code::UInt},
});

DataType type_of(const Borrowed::Buffer& buffer) {
  if (std::bit_cast<std::uintptr_t>(buffer.data()) % buffer.itemsize() != 0) {
    return DataType::undefined;
  }
  for (const NativeType& each : kNativeTypes) {
    if (static_cast<std::uint8_t>(each.code) == buffer.dtype().code &&
        bit_width(each.type) == buffer.dtype().bits) {
      return each.type;
    }
  }
  return DataType::undefined;
}

Tensor view_of(DataType type, Shape shape, const Borrowed::Buffer& buffer) {
  auto* bytes = static_cast<std::byte*>(const_cast<void*>(buffer.data()));
  return Tensor::view(type, std::move(shape), std::span(bytes, buffer.nbytes()));
}

nb::object helper(const char* name) { return nb::module_::import_("ortune._arrays").attr(name); }

nb::object sharing(const Tensor& tensor, std::span<const std::size_t> shape, Code code, int bits) {
  static std::max_align_t nothing;
  const nb::capsule owner(new Tensor(tensor),
                          [](void* kept) noexcept { delete static_cast<Tensor*>(kept); });
  void* data = const_cast<std::byte*>(tensor.bytes().data());
  return nb::ndarray<nb::numpy>(
             data == nullptr ? &nothing : data, shape.size(), shape.data(), owner, nullptr,
             {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(bits), 1})
      .cast();
}

}  // namespace

// Python 3.10's stable ABI has no buffer functions, so nanobind reads the buffer.
const Borrowed::Buffer* Borrowed::hold(nb::handle value, bool writable) {
  const nb::object view = nb::steal(PyMemoryView_FromObject(value.ptr()));
  if (!view.is_valid()) {
    PyErr_Clear();
    return nullptr;
  }
  Buffer buffer;
  if (!nb::try_cast(view, buffer, false)) return nullptr;
  if (writable && nb::cast<bool>(view.attr("readonly"))) return nullptr;
  return &buffers_.emplace_back(std::move(buffer));
}

Tensor Borrowed::tensor(nb::handle value, bool writable) {
  if (const Buffer* buffer = hold(value, writable)) {
    if (const DataType type = type_of(*buffer); type != DataType::undefined) {
      return view_of(type, Shape(buffer->shape_ptr(), buffer->shape_ptr() + buffer->ndim()),
                     *buffer);
    }
  }
  const nb::object parts = helper("take_apart")(value, writable);
  const auto type = static_cast<DataType>(nb::cast<int>(parts[0]));
  auto shape = nb::cast<Shape>(parts[1]);
  if (type == DataType::string) {
    return Tensor::from_strings(nb::cast<std::vector<std::string>>(parts[2]), std::move(shape));
  }
  const Buffer* bytes = hold(nb::object(parts[2]), writable);
  if (bytes == nullptr) throw nb::type_error("the array's memory cannot be read");
  return view_of(type, std::move(shape), *bytes);
}

Tensors Borrowed::tensors(const nb::dict& values, bool writable) {
  Tensors named;
  named.reserve(values.size());
  for (const auto [name, value] : values) {
    named.push_back({nb::cast<std::string>(name), tensor(value, writable)});
  }
  return named;
}

nb::object array_of(const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  for (const NativeType& each : kNativeTypes) {
    if (each.type != tensor.type()) continue;
    return sharing(tensor, std::vector<std::size_t>(shape.begin(), shape.end()), each.code,
                   bit_width(each.type));
  }
  const nb::object content =
      tensor.type() == DataType::string
          ? nb::cast(std::vector(tensor.strings().begin(), tensor.strings().end()))
          : sharing(tensor, std::array{tensor.bytes().size()}, Code::UInt, 8);
  return helper("put_together")(static_cast<int>(tensor.type()), shape, content);
}

}  // namespace ortune::python
