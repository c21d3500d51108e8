#include "graph/skeleton.h"

#include <google/protobuf/io/coded_stream.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace ortune {
namespace {

enum class Message { model, function, graph, node, attribute, sparse_tensor, tensor };

struct Edge {
  Message parent;
  std::uint64_t field;
  Message child;
};

// Every way from a model down to a tensor.
constexpr auto kEdges = std::to_array<Edge>({
    {Message::model, onnx::ModelProto::kGraphFieldNumber, Message::graph},
    {Message::model, onnx::ModelProto::kFunctionsFieldNumber, Message::function},
    {Message::function, onnx::FunctionProto::kNodeFieldNumber, Message::node},
    {Message::graph, onnx::GraphProto::kNodeFieldNumber, Message::node},
    {Message::graph, onnx::GraphProto::kInitializerFieldNumber, Message::tensor},
    {Message::graph, onnx::GraphProto::kSparseInitializerFieldNumber, Message::sparse_tensor},
    {Message::node, onnx::NodeProto::kAttributeFieldNumber, Message::attribute},
    {Message::attribute, onnx::AttributeProto::kTFieldNumber, Message::tensor},
    {Message::attribute, onnx::AttributeProto::kTensorsFieldNumber, Message::tensor},
    {Message::attribute, onnx::AttributeProto::kGFieldNumber, Message::graph},
    {Message::attribute, onnx::AttributeProto::kGraphsFieldNumber, Message::graph},
    {Message::sparse_tensor, onnx::SparseTensorProto::kValuesFieldNumber, Message::tensor},
    {Message::sparse_tensor, onnx::SparseTensorProto::kIndicesFieldNumber, Message::tensor},
});

constexpr auto kDataFields = std::to_array<std::uint64_t>({
    onnx::TensorProto::kFloatDataFieldNumber,
    onnx::TensorProto::kInt32DataFieldNumber,
    onnx::TensorProto::kStringDataFieldNumber,
    onnx::TensorProto::kInt64DataFieldNumber,
    onnx::TensorProto::kRawDataFieldNumber,
    onnx::TensorProto::kDoubleDataFieldNumber,
    onnx::TensorProto::kUint64DataFieldNumber,
});

enum class Wire { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

constexpr std::size_t kLongestVarint = 10;
constexpr std::size_t kSampleBytes = 256;

std::optional<std::uint64_t> take_varint(std::string_view& input) {
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const std::uint8_t*>(input.data()),
      static_cast<int>(std::min(input.size(), kLongestVarint)));
  std::uint64_t value = 0;
  if (!stream.ReadVarint64(&value)) return std::nullopt;
  input.remove_prefix(static_cast<std::size_t>(stream.CurrentPosition()));
  return value;
}

void put_varint(std::string& output, std::uint64_t value) {
  std::array<std::uint8_t, kLongestVarint> bytes{};
  auto* end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, bytes.data());
  output.append(bytes.data(), end);
}

void put_field(std::string& output, std::uint64_t tag, std::string_view content) {
  put_varint(output, tag);
  put_varint(output, content.size());
  output += content;
}

/// Moves past a field's value, and returns its bytes if it has a length.
std::optional<std::string_view> take_value(std::string_view& input, Wire wire) {
  std::optional<std::uint64_t> length;
  switch (wire) {
    case Wire::varint: length = take_varint(input) ? std::optional(0U) : std::nullopt; break;
    case Wire::fixed64: length = 8; break;
    case Wire::fixed32: length = 4; break;
    case Wire::delimited: length = take_varint(input); break;
  }
  if (!length || *length > input.size()) return std::nullopt;
  const std::string_view value = input.substr(0, *length);
  input.remove_prefix(*length);
  return value;
}

bool copy_message(std::string_view input, Message kind, int depth, std::string& output) {
  constexpr int kMaxDepth = 100;  // protobuf's own limit
  if (depth > kMaxDepth) return false;
  while (!input.empty()) {
    const std::string_view start = input;
    const auto tag = take_varint(input);
    if (!tag) return false;
    const std::uint64_t field = *tag >> 3U;
    const auto wire = static_cast<Wire>(*tag & 7U);
    const auto value = take_value(input, wire);
    if (!value || field == 0) return false;
    if (kind == Message::tensor && std::ranges::count(kDataFields, field) > 0) {
      if (field == onnx::TensorProto::kRawDataFieldNumber && wire == Wire::delimited) {
        put_field(output, *tag, value->substr(0, kSampleBytes));
      }
      continue;
    }

    const auto* edge = std::ranges::find_if(
        kEdges, [&](const Edge& each) { return each.parent == kind && each.field == field; });
    if (edge == kEdges.end() || wire != Wire::delimited) {
      output += start.substr(0, start.size() - input.size());
      continue;
    }
    std::string child;
    if (!copy_message(*value, edge->child, depth + 1, child)) return false;
    put_field(output, *tag, child);
  }
  return true;
}

}  // namespace

std::optional<std::string> strip_tensor_data(std::string_view model) {
  std::string skeleton;
  if (!copy_message(model, Message::model, 0, skeleton)) return std::nullopt;
  return skeleton;
}

}  // namespace ortune
