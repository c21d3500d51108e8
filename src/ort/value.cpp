#include "ort/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/elements.h"
#include "ort/element_types.h"
#include "ortune/error.h"

namespace ortune::ort {
namespace {

std::vector<std::string> copy_strings(const Api& api, const OrtValue* value, std::size_t count) {
  if (count == 0) return {};
  std::size_t length = 0;
  api.check(api.GetStringTensorDataLength(value, &length));
  std::string joined(length, '\0');
  std::vector<std::size_t> offsets(count + 1, length);
  api.check(api.GetStringTensorContent(value, joined.data(), length, offsets.data(), count));
  std::vector<std::string> strings(count);
  for (std::size_t i = 0; i < count; ++i) {
    strings[i] = joined.substr(offsets[i], offsets[i + 1] - offsets[i]);
  }
  return strings;
}

Tensor to_tensor(const std::shared_ptr<const Library>& library, Value value) {
  const Api& api = library->api();
  auto [type, shape] = type_and_shape(*library, value.get());
  const std::size_t count = element_count(shape).value_or(0);
  if (type == DataType::string) {
    return Tensor::from_strings(copy_strings(api, value.get(), count), std::move(shape));
  }

  const std::span bytes(static_cast<std::byte*>(address_of(*library, value.get())),
                        byte_count(type, count));
  using Owner = std::pair<std::shared_ptr<const Library>, Value>;
  return Tensor::view(type, std::move(shape), bytes,
                      std::make_shared<Owner>(library, std::move(value)));
}

}  // namespace

std::pair<DataType, Shape> type_and_shape(const Library& library, const OrtValue* tensor) {
  const Api& api = library.api();
  const auto info =
      library.create(api.ReleaseTensorTypeAndShapeInfo, api.GetTensorTypeAndShape, tensor);
  ONNXTensorElementDataType element{};
  std::size_t rank = 0;
  api.check(api.GetTensorElementType(info.get(), &element));
  api.check(api.GetDimensionsCount(info.get(), &rank));
  Shape shape(rank);
  api.check(api.GetDimensions(info.get(), shape.data(), rank));
  return {from_element_type(static_cast<int>(element)), std::move(shape)};
}

void* address_of(const Library& library, OrtValue* tensor) {
  void* address = nullptr;
  library.api().check(library.api().GetTensorMutableData(tensor, &address));
  return address;
}

Value wrap(const Library& library, const Tensor& tensor) {
  const Api& api = library.api();
  const ONNXTensorElementDataType type{to_element_type(tensor.type())};
  const Shape& shape = tensor.shape();
  if (tensor.type() != DataType::string) {
    // An empty tensor has no memory, but some releases refuse a null pointer.
    alignas(std::max_align_t) static constexpr std::byte kNothing{};
    const std::byte* data = tensor.bytes().empty() ? &kNothing : tensor.bytes().data();
    return library.create(api.ReleaseValue, api.CreateTensorWithDataAsOrtValue,
                          library.host_memory(), const_cast<std::byte*>(data),
                          tensor.bytes().size(), shape.data(), shape.size(), type);
  }
  Value value = library.create(api.ReleaseValue, api.CreateTensorAsOrtValue, library.allocator(),
                               shape.data(), shape.size(), type);
  for (std::size_t i = 0; const std::string& text : tensor.strings()) {
    char* buffer = nullptr;
    api.check(api.GetResizedStringTensorElementBuffer(value.get(), i++, text.size(), &buffer));
    std::ranges::copy(text, buffer);
  }
  return value;
}

Value combine(const Library& library, ONNXType kind, std::span<const Value> parts) {
  std::vector<const OrtValue*> pointers(parts.size());
  std::ranges::transform(parts, pointers.begin(), &Value::get);
  const Api& api = library.api();
  return library.create(api.ReleaseValue, api.CreateValue, pointers.data(), pointers.size(), kind);
}

void unwrap(const std::shared_ptr<const Library>& library, Value value, const std::string& name,
            Tensors& results) {
  const Api& api = library->api();
  int present = 0;
  if (value) api.check(api.HasValue(value.get(), &present));
  if (present == 0) return;
  ONNXType kind{};
  api.check(api.GetValueType(value.get(), &kind));
  if (kind == ONNX_TYPE_TENSOR) {
    results.push_back({name, to_tensor(library, std::move(value))});
    return;
  }
  if (kind != ONNX_TYPE_SEQUENCE && kind != ONNX_TYPE_MAP) {
    throw Error(ErrorCode::unsupported, fmt::format("cannot return the output `{}`", name),
                "it is sparse or opaque", "ask for the other outputs by name");
  }
  std::size_t count = 0;
  api.check(api.GetValueCount(value.get(), &count));
  for (int i = 0; std::cmp_less(i, count); ++i) {
    std::string part = std::to_string(i);
    if (kind == ONNX_TYPE_MAP) part = i == 0 ? "keys" : "values";
    unwrap(library,
           library->create(api.ReleaseValue, api.GetValue, value.get(), i, library->allocator()),
           fmt::format("{}.{}", name, part), results);
  }
}

}  // namespace ortune::ort
