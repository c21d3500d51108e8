#include "graph/tensor_reader.h"

#include <cstring>

#include "base/elements.h"
#include "base/files.h"
#include "base/strings.h"
#include "graph/not_a_model.h"

namespace ortune {
namespace {

DataType type_of(const onnx::TensorProto& proto) {
  return static_cast<DataType>(proto.data_type());
}

Shape shape_of(const onnx::TensorProto& proto) {
  return {proto.dims().begin(), proto.dims().end()};
}

/// The lowest `width` bytes of each number.
template <class Field>
std::string narrowed(const Field& numbers, std::size_t width) {
  std::string bytes(static_cast<std::size_t>(numbers.size()) * width, '\0');
  for (int i = 0; i < numbers.size(); ++i) std::memcpy(&bytes[i * width], &numbers[i], width);
  return bytes;
}

std::string typed_bytes(const onnx::TensorProto& proto) {
  const auto width = static_cast<std::size_t>(std::max(1, bit_width(type_of(proto)) / 8));
  switch (type_of(proto)) {
    case DataType::float32:
    case DataType::complex64: return narrowed(proto.float_data(), 4);
    case DataType::float64:
    case DataType::complex128: return narrowed(proto.double_data(), 8);
    case DataType::int64: return narrowed(proto.int64_data(), 8);
    case DataType::uint32:
    case DataType::uint64: return narrowed(proto.uint64_data(), width);
    default: return narrowed(proto.int32_data(), width);
  }
}

TensorReader::File owning(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner};
}

bool is_external(const onnx::TensorProto& proto) {
  return proto.data_location() == onnx::TensorProto::EXTERNAL;
}

}  // namespace

TensorReader::File TensorReader::external(const onnx::TensorProto& proto) {
  std::map<std::string, std::string> fields{{"offset", "0"}};
  for (const auto& entry : proto.external_data()) fields[entry.key()] = entry.value();
  const std::string& location = fields["location"];
  if (!is_contained_path(location))
    throw bad_tensor(model_, proto.name(), "is stored outside the model's folder");
  if (!files_.contains(location)) files_[location] = open_(location);
  const File& file = files_[location];

  const auto offset = parse_integer<std::size_t>(fields["offset"]);
  if (!offset || *offset > file.content.size())
    throw bad_tensor(model_, proto.name(), "has an impossible offset");
  const std::size_t size =
      bit_width(type_of(proto)) > 0
          ? byte_count(type_of(proto), element_count(shape_of(proto)).value_or(0))
          : parse_integer<std::size_t>(fields["length"]).value_or(std::string_view::npos);
  const std::string_view bytes = file.content.substr(*offset, size);
  const auto alignment = static_cast<std::size_t>(std::max(1, bit_width(type_of(proto)) / 8));
  if (!file.owner || *offset % alignment != 0) return owning(std::string(bytes));
  return {bytes, file.owner};
}

Tensor TensorReader::elements_of(onnx::TensorProto& proto) {
  const auto count = element_count(shape_of(proto));
  if (!count) throw bad_tensor(model_, proto.name(), "has an impossible shape");
  if (type_of(proto) == DataType::string) {
    if (std::cmp_not_equal(*count, proto.string_data_size()))
      throw bad_tensor(model_, proto.name(), "is cut short");
    return Tensor::from_strings({proto.string_data().begin(), proto.string_data().end()},
                                shape_of(proto));
  }
  const File bytes = is_external(proto)
                         ? external(proto)
                         : owning(proto.has_raw_data() ? std::move(*proto.mutable_raw_data())
                                                       : typed_bytes(proto));
  if (bytes.content.size() != byte_count(type_of(proto), *count)) {
    throw bad_tensor(model_, proto.name(), "does not have the size of its shape");
  }
  return Tensor::view(type_of(proto), shape_of(proto), bytes_of(bytes.content), bytes.owner);
}

std::optional<Tensor> TensorReader::take(onnx::TensorProto& proto) {
  const int bits = bit_width(type_of(proto));
  // Elements of 6 bits are packed otherwise in the typed fields.
  if ((bits == 0 && type_of(proto) != DataType::string) || bits == 6) return std::nullopt;
  Tensor tensor = elements_of(proto);
  onnx::TensorProto rest;
  if (proto.has_doc_string()) rest.set_doc_string(proto.doc_string());
  rest.mutable_unknown_fields()->Swap(proto.mutable_unknown_fields());
  proto.Swap(&rest);
  return tensor;
}

void TensorReader::embed(onnx::TensorProto& proto) {
  if (!is_external(proto)) return;
  proto.set_raw_data(std::string(external(proto).content));
  proto.clear_external_data();
  proto.clear_data_location();
}

void TensorReader::embed(onnx::SparseTensorProto& sparse) {
  embed(*sparse.mutable_values());
  embed(*sparse.mutable_indices());
}

void TensorReader::embed(onnx::AttributeProto& attribute) {
  if (attribute.has_t()) embed(*attribute.mutable_t());
  if (attribute.has_sparse_tensor()) embed(*attribute.mutable_sparse_tensor());
  if (attribute.has_g()) embed(*attribute.mutable_g());
  for (auto& tensor : *attribute.mutable_tensors()) embed(tensor);
  for (auto& graph : *attribute.mutable_graphs()) embed(graph);
}

void TensorReader::embed(onnx::GraphProto& graph) {
  for (auto& tensor : *graph.mutable_initializer()) embed(tensor);
  for (auto& sparse : *graph.mutable_sparse_initializer()) embed(sparse);
  for (auto& node : *graph.mutable_node()) embed(node);
}

void TensorReader::embed(onnx::NodeProto& node) {
  for (auto& attribute : *node.mutable_attribute()) embed(attribute);
}

}  // namespace ortune
