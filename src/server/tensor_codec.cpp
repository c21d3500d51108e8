#include "server/tensor_codec.h"

#include <fmt/format.h>

#include <cstring>
#include <utility>

#include "base/strings.h"

namespace ortune::server {
namespace {

constexpr const char* kMisfit = "the data of an input does not fit its shape";

void require_size(const Shape& shape, std::size_t count) {
  double size = 1;
  for (const std::int64_t each : shape) size *= static_cast<double>(each);
  require(size == static_cast<double>(count), kMisfit);
}

void flatten(const Json& data, std::vector<const Json*>& values) {
  if (!data.is_array()) {
    values.push_back(&data);
    return;
  }
  for (const Json& each : data) flatten(each, values);
}

/// Calls `visit` with a value of the C++ type; false if there is none.
template <class Visit>
bool with_number_type(DataType type, Visit visit) {
  const auto offer = [&]<class... T>(T... values) {
    return ((kDataTypeOf<T> == type && (visit(values), true)) || ...);
  };
  return offer(bool{}, std::int8_t{}, std::int16_t{}, std::int32_t{}, std::int64_t{},
               std::uint8_t{}, std::uint16_t{}, std::uint32_t{}, std::uint64_t{}, float{},
               double{});
}

template <class T>
bool can_hold(const Json& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value.is_boolean();
  } else if constexpr (std::is_floating_point_v<T>) {
    // The shortest spelling of the largest float is a little above it, and rounds down.
    constexpr double kTooLarge =
        std::is_same_v<T, float> ? 0x1.ffffffp127 : std::numeric_limits<double>::infinity();
    return value.is_number() && std::abs(value.get<double>()) < kTooLarge;
  } else {
    return value.is_number_unsigned()
               ? std::in_range<T>(value.get<std::uint64_t>())
               : value.is_number_integer() && std::in_range<T>(value.get<std::int64_t>());
  }
}

}  // namespace

std::string_view kserve_type(DataType type) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"", "FP32", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64", "BYTES", "BOOL", "FP16",
       "FP64", "UINT32", "UINT64", "", "", "BF16"});
  const auto index = static_cast<std::size_t>(type);
  return index < kNames.size() ? kNames[index] : "";
}

Tensor tensor_from_json(DataType type, const Shape& shape, const Json& data) {
  std::vector<const Json*> values;
  flatten(data, values);
  require_size(shape, values.size());
  const std::string wrong = fmt::format("a value of an input is no {}", kserve_type(type));
  if (type == DataType::string) {
    std::vector<std::string> strings;
    for (const Json* value : values) {
      require(value->is_string(), wrong);
      strings.push_back(*value);
    }
    return Tensor::from_strings(std::move(strings), shape);
  }
  Tensor tensor(type, shape);
  const bool known = with_number_type(type, [&]<class T>(T /*kind*/) {
    for (std::size_t i = 0; T& element : tensor.mutable_data<T>()) {
      require(can_hold<T>(*values[i]), wrong);
      element = values[i++]->get<T>();
    }
  });
  require(known, fmt::format("{} has to be sent as binary data", kserve_type(type)));
  return tensor;
}

Tensor tensor_from_bytes(DataType type, const Shape& shape, std::string_view bytes) {
  constexpr std::size_t kMostStrings = 1 << 20;
  if (type != DataType::string) {
    const std::size_t width = bit_width(type) / 8;
    require(bytes.size() % width == 0, kMisfit);
    require_size(shape, bytes.size() / width);
    require(
        type != DataType::boolean || bytes.find_first_not_of({"\0\1", 2}) == std::string_view::npos,
        "a BOOL must be 0 or 1");
    Tensor tensor(type, shape);
    bytes.copy(reinterpret_cast<char*>(tensor.mutable_bytes().data()), bytes.size());
    return tensor;
  }
  std::vector<std::string> strings;
  for (std::uint32_t length = 0; !bytes.empty(); bytes.remove_prefix(sizeof length + length)) {
    require(bytes.size() >= sizeof length && strings.size() < kMostStrings, kMisfit);
    std::memcpy(&length, bytes.data(), sizeof length);
    require(length <= bytes.size() - sizeof length, kMisfit);
    strings.emplace_back(bytes.substr(sizeof length, length));
  }
  require_size(shape, strings.size());
  return Tensor::from_strings(std::move(strings), shape);
}

void append_json(std::string& json, const Tensor& tensor) {
  json += '[';
  const auto next = [&]() -> std::string& { return json.back() == '[' ? json : json += ','; };
  const auto add = [&](const auto& numbers) {
    for (const auto value : numbers) append_number(next(), value);
  };
  if (tensor.type() == DataType::string) {
    for (const std::string& text : tensor.strings()) next() += dump_json(text);
  } else if (!with_number_type(tensor.type(),
                               [&]<class T>(T /*kind*/) { add(tensor.data<T>()); })) {
    add(tensor.to_doubles());
  }
  json += ']';
}

void append_bytes(std::string& bytes, const Tensor& tensor) {
  if (tensor.type() != DataType::string) {
    bytes += text_of(tensor.bytes());
    return;
  }
  for (const std::string& text : tensor.strings()) {
    const auto length = static_cast<std::uint32_t>(text.size());
    bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
  }
}

}  // namespace ortune::server
