#include "ortune/tensor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <cstring>

#include "base/elements.h"
#include "base/platform/system.h"
#include "ortune/error.h"

namespace ortune {
namespace {

std::size_t checked_count(const Shape& shape) {
  if (const auto count = element_count(shape)) return *count;
  throw Error(ErrorCode::invalid_argument, fmt::format("{} is not a valid shape", to_string(shape)),
              "a dimension is negative, or there are too many elements",
              "give each dimension its actual size");
}

template <class Stored, class Convert = std::identity>
std::vector<double> widen(std::span<const std::byte> bytes, Convert convert = {}) {
  std::vector<double> values(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored element{};
    std::memcpy(&element, &bytes[i * sizeof(Stored)], sizeof(Stored));
    values[i] = static_cast<double>(convert(element));
  }
  return values;
}

std::vector<double> widen_packed(const Tensor& tensor) {
  const DataType type = tensor.type();
  const int bits = bit_width(type);
  const bool is_signed = type == DataType::int4 || type == DataType::int2;
  const double span = 1U << static_cast<unsigned>(bits);
  std::vector<double> values(tensor.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const unsigned code = read_packed(tensor.bytes(), i, bits);
    if (is_floating(type)) {
      values[i] = decode_small_float(type, code);
    } else {
      values[i] = is_signed && code >= span / 2 ? code - span : code;
    }
  }
  return values;
}

}  // namespace

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

Tensor::Tensor(DataType type, Shape shape) {
  const std::size_t count = checked_count(shape);
  if (type == DataType::string) {
    *this = from_strings(std::vector<std::string>(count), std::move(shape));
    return;
  }
  // calloc() leaves fresh pages untouched, so the threads that fill them share the page faults.
  const std::size_t size = byte_count(type, count);
  const std::shared_ptr<void> memory(std::calloc(size + 1, 1), std::free);
  if (!memory) throw std::bad_alloc();
  platform::prefer_huge_pages({static_cast<std::byte*>(memory.get()), size});
  *this =
      view(type, std::move(shape), std::span(static_cast<std::byte*>(memory.get()), size), memory);
}

Tensor Tensor::view(DataType type, Shape shape, std::span<const std::byte> bytes,
                    std::shared_ptr<const void> owner) {
  if (bit_width(type) == 0) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("cannot view memory as {}", to_string(type)),
                "the type has no fixed size", "use Tensor::from_strings() for strings");
  }
  Tensor tensor;
  tensor.size_ = checked_count(shape);
  if (const std::size_t needed = byte_count(type, tensor.size_); needed != bytes.size()) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("the memory does not hold {} {}", to_string(type), to_string(shape)),
                fmt::format("that takes {} bytes, and {} were given", needed, bytes.size()),
                "check the type and the shape");
  }
  tensor.type_ = type;
  tensor.shape_ = std::move(shape);
  tensor.bytes_ = bytes;
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::view(DataType type, Shape shape, std::span<std::byte> bytes,
                    std::shared_ptr<const void> owner) {
  Tensor tensor = view(type, std::move(shape), std::span<const std::byte>(bytes), std::move(owner));
  tensor.writable_ = true;
  return tensor;
}

Tensor Tensor::from_strings(std::vector<std::string> values, Shape shape) {
  Tensor tensor;
  tensor.size_ = checked_count(shape);
  if (tensor.size_ != values.size()) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("the strings do not fill the shape {}", to_string(shape)),
                fmt::format("that takes {}, and {} were given", tensor.size_, values.size()),
                "check the shape");
  }
  tensor.type_ = DataType::string;
  tensor.shape_ = std::move(shape);
  tensor.owner_ = std::make_shared<const std::vector<std::string>>(std::move(values));
  return tensor;
}

std::span<std::byte> Tensor::mutable_bytes() const {
  if (!writable_) {
    throw Error(ErrorCode::invalid_argument, "the tensor cannot be written",
                "it holds strings, or is a view of const memory",
                "make the view from memory that is not const");
  }
  return {const_cast<std::byte*>(bytes_.data()), bytes_.size()};
}

std::span<const std::string> Tensor::strings() const {
  require_type(DataType::string);
  return *static_cast<const std::vector<std::string>*>(owner_.get());
}

Tensor Tensor::rows(std::size_t first, std::size_t count) const {
  const std::size_t total = shape_.empty() ? 0 : static_cast<std::size_t>(shape_[0]);
  if (shape_.empty() || !is_byte_addressable(type_) || first > total || count > total - first) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("cannot take {} rows from row {}", count, first),
                fmt::format("the tensor is {} {}", to_string(type_), to_string(shape_)),
                "stay inside the first axis of a tensor whose elements are whole bytes");
  }
  Tensor part = *this;
  if (total == 0) return part;
  const std::size_t stride = bytes_.size() / total;
  part.shape_[0] = static_cast<std::int64_t>(count);
  part.size_ = size_ / total * count;
  part.bytes_ = bytes_.subspan(first * stride, count * stride);
  return part;
}

std::vector<double> Tensor::to_doubles() const {
  switch (type_) {
    case DataType::float32:
    case DataType::complex64: return widen<float>(bytes_);
    case DataType::float64:
    case DataType::complex128: return widen<double>(bytes_);
    case DataType::int8: return widen<std::int8_t>(bytes_);
    case DataType::int16: return widen<std::int16_t>(bytes_);
    case DataType::int32: return widen<std::int32_t>(bytes_);
    case DataType::int64: return widen<std::int64_t>(bytes_);
    case DataType::uint16: return widen<std::uint16_t>(bytes_);
    case DataType::uint32: return widen<std::uint32_t>(bytes_);
    case DataType::uint64: return widen<std::uint64_t>(bytes_);
    case DataType::float16:
    case DataType::bfloat16:
      return widen<std::uint16_t>(
          bytes_, [this](std::uint16_t code) { return decode_small_float(type_, code); });
    case DataType::string:
    case DataType::undefined:
      throw Error(ErrorCode::invalid_argument, "the tensor holds no numbers",
                  fmt::format("its type is {}", to_string(type_)), "check Tensor::type() first");
    default: return widen_packed(*this);
  }
}

void Tensor::require_type(DataType wanted) const {
  if (wanted == type_ && wanted != DataType::undefined) return;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("cannot read the tensor as {}", to_string(wanted)),
              fmt::format("its type is {}", to_string(type_)),
              "use bytes() for its memory, or to_doubles() for its values");
}

}  // namespace ortune
