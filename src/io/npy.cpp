#include "io/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/elements.h"
#include "base/strings.h"
#include "base/utf8.h"

namespace ortune {
namespace {

// The types that NumPy has, with its letter for each.
// clang-format off
constexpr auto kNativeTypes = std::to_array<std::pair<DataType, char>>({
    {DataType::boolean, 'b'},
    {DataType::float16, 'f'}, {DataType::float32, 'f'}, {DataType::float64, 'f'},
    {DataType::int8, 'i'},  {DataType::int16, 'i'},  {DataType::int32, 'i'},  {DataType::int64, 'i'},
    {DataType::uint8, 'u'}, {DataType::uint16, 'u'}, {DataType::uint32, 'u'}, {DataType::uint64, 'u'},
    {DataType::complex64, 'c'}, {DataType::complex128, 'c'},
});
// clang-format on

/// `V`, for untyped bytes, where NumPy lacks the type.
char kind_of(DataType type) {
  const auto* found = std::ranges::find(kNativeTypes, type, &std::pair<DataType, char>::first);
  return found == kNativeTypes.end() ? 'V' : found->second;
}

DataType type_of(const NpyHeader& header, std::string_view name, DataType untyped_as) {
  if (header.kind == 'U' || header.kind == 'S') return DataType::string;
  for (const auto& [type, kind] : kNativeTypes) {
    if (kind == header.kind && byte_count(type, 1) == header.size) return type;
  }
  // ml_dtypes saves float8_e5m2 as `f1`, and its other types as `V`.
  const bool untyped = header.kind == 'V' || (header.kind == 'f' && header.size == 1);
  if (untyped && kind_of(untyped_as) == 'V' && header.size > 0 &&
      byte_count(untyped_as, 1) == header.size) {
    return untyped_as;
  }
  reject_array(
      name,
      fmt::format("its type `{}{}` is not one that the model takes", header.kind, header.size),
      "convert it with `astype`; `ortune inspect` shows the model's types");
}

void swap_bytes(std::string& data, std::size_t width) {
  for (std::size_t offset = 0; width > 1 && offset < data.size(); offset += width) {
    std::ranges::reverse(std::span(data).subspan(offset, width));
  }
}

std::string to_row_major(const std::string& data, const Shape& shape, std::size_t width) {
  std::string ordered(data.size(), '\0');
  for (std::size_t from = 0; from * width < data.size(); ++from) {
    std::size_t to = 0;
    std::size_t rest = from;
    for (const std::int64_t dimension : shape) {
      const auto size = static_cast<std::size_t>(dimension);
      to = (to * size) + (rest % size);
      rest /= size;
    }
    std::memcpy(&ordered[to * width], &data[from * width], width);
  }
  return ordered;
}

std::vector<std::string> decode_strings(std::string_view data, std::size_t count, char kind) {
  std::vector<std::string> strings(count);
  const std::size_t width = count == 0 ? 0 : data.size() / count;
  for (std::size_t i = 0; i < count; ++i) {
    std::string& text = strings[i];
    text = data.substr(i * width, width);
    if (kind == 'U') {
      std::u32string wide(width / sizeof(char32_t), U'\0');
      std::memcpy(wide.data(), text.data(), width);
      text = encode_utf8(wide);
    }
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return strings;
}

/// Returns the strings as fixed-width UTF-32, and sets `length` to that width.
std::string encode_strings(std::span<const std::string> strings, std::size_t& length) {
  std::vector<std::u32string> wide(strings.size());
  std::ranges::transform(strings, wide.begin(), decode_utf8);
  length = 1;
  for (const auto& text : wide) length = std::max(length, text.size());
  std::string data;
  for (auto& text : wide) {
    text.resize(length);
    data += text_of(std::as_bytes(std::span(text)));
  }
  return data;
}

}  // namespace

Tensor read_npy(const ByteSource& source, std::string_view name, DataType untyped_as) {
  const NpyHeader header = read_npy_header(source, name);
  const DataType type = type_of(header, name, untyped_as);
  const std::size_t width = header.size * (header.kind == 'U' ? sizeof(char32_t) : 1);
  Shape in_bytes = header.shape;
  in_bytes.push_back(static_cast<std::int64_t>(width));
  const auto length = element_count(in_bytes);
  if (!length || width == 0) reject_array(name, "its header gives an impossible shape or type");

  const auto data = std::make_shared<std::string>(read_bytes(source, *length));
  if (data->size() < *length) {
    reject_array(name, fmt::format("it is cut off after {} of {} bytes", data->size(), *length));
  }
  // Reading to the end is also what makes an archive check its checksum.
  if (!read_bytes(source, 1).empty()) reject_array(name, "more data follows it");
  if (header.order == '>' && header.kind != 'S') {
    const std::size_t part = header.kind == 'c' ? width / 2 : width;
    swap_bytes(*data, header.kind == 'U' ? sizeof(char32_t) : part);
  }
  if (header.fortran) *data = to_row_major(*data, header.shape, width);

  const std::size_t count = *length / width;
  if (type == DataType::string) {
    return Tensor::from_strings(decode_strings(*data, count, header.kind), header.shape);
  }
  if (is_byte_addressable(type)) {
    return Tensor::view(type, header.shape, std::as_writable_bytes(std::span(*data)), data);
  }
  Tensor packed(type, header.shape);
  for (std::size_t i = 0; i < count; ++i) {
    write_packed(packed.mutable_bytes(), i, bit_width(type),
                 static_cast<unsigned char>((*data)[i]));
  }
  return packed;
}

NpyBytes::NpyBytes(Tensor tensor) : tensor_(std::move(tensor)) {
  const DataType type = tensor_.type();
  NpyHeader header{.kind = kind_of(type), .size = byte_count(type, 1), .shape = tensor_.shape()};
  if (header.size == 1 || header.kind == 'V') header.order = '|';
  if (type == DataType::string) {
    header = {.kind = 'U', .shape = tensor_.shape()};
    converted_ = encode_strings(tensor_.strings(), header.size);
  } else if (!is_byte_addressable(type)) {
    for (std::size_t i = 0; i < tensor_.size(); ++i) {
      converted_ += static_cast<char>(read_packed(tensor_.bytes(), i, bit_width(type)));
    }
  }
  header_ = format_npy_header(header);
}

std::string_view NpyBytes::data() const {
  return is_byte_addressable(tensor_.type()) ? text_of(tensor_.bytes()) : converted_;
}

}  // namespace ortune
