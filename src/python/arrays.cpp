#include "python/arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <bit>
#include <string_view>

namespace ortune::python {
namespace {

using Code = nb::dlpack::dtype_code;

/// The types that NumPy has of its own.
struct NativeType {
  DataType type;
  Code code;
  std::string_view formats;  ///< Of the buffer protocol, whose sizes differ between systems.
};

constexpr auto kNativeTypes = std::to_array<NativeType>({
    {DataType::float32, Code::Float, "f"},
    {DataType::int64, Code::Int, "lq"},
    {DataType::int32, Code::Int, "il"},
    {DataType::float16, Code::Float, "e"},
    {DataType::float64, Code::Float, "d"},
    {DataType::boolean, Code::Bool, "?"},
    {DataType::uint8, Code::UInt, "B"},
    {DataType::int8, Code::Int, "b"},
    {DataType::uint16, Code::UInt, "H"},
    {DataType::int16, Code::Int, "h"},
    {DataType::uint32, Code::UInt, "IL"},
    {DataType::uint64, Code::UInt, "LQ"},
});

DataType type_of(const Py_buffer& buffer) {
  const std::string_view format = buffer.format;
  if (format.size() != 1 || std::bit_cast<std::intptr_t>(buffer.buf) % buffer.itemsize != 0) {
    return DataType::undefined;
  }
  for (const NativeType& each : kNativeTypes) {
    if (each.formats.find(format[0]) != std::string_view::npos &&
        bit_width(each.type) == 8 * buffer.itemsize) {
      return each.type;
    }
  }
  return DataType::undefined;
}

Tensor view_of(DataType type, Shape shape, const Py_buffer& buffer) {
  return Tensor::view(type, std::move(shape),
                      std::span(static_cast<std::byte*>(buffer.buf), buffer.len));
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

Borrowed::~Borrowed() {
  for (Py_buffer& buffer : buffers_) PyBuffer_Release(&buffer);
}

const Py_buffer* Borrowed::hold(nb::handle value, bool writable) {
  const int flags = PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | (writable ? PyBUF_WRITABLE : 0);
  if (PyObject_GetBuffer(value.ptr(), &buffers_.emplace_back(), flags) == 0) {
    return &buffers_.back();
  }
  PyErr_Clear();
  buffers_.pop_back();
  return nullptr;
}

Tensor Borrowed::tensor(nb::handle value, bool writable) {
  if (const Py_buffer* buffer = hold(value, writable)) {
    if (const DataType type = type_of(*buffer); type != DataType::undefined) {
      return view_of(type, Shape(buffer->shape, buffer->shape + buffer->ndim), *buffer);
    }
  }
  const nb::object parts = helper("take_apart")(value, writable);
  const auto type = static_cast<DataType>(nb::cast<int>(parts[0]));
  auto shape = nb::cast<Shape>(parts[1]);
  if (type == DataType::string) {
    return Tensor::from_strings(nb::cast<std::vector<std::string>>(parts[2]), std::move(shape));
  }
  const Py_buffer* bytes = hold(nb::object(parts[2]), writable);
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
