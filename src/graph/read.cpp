#include "graph/read.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <set>

#include "base/elements.h"
#include "base/files.h"
#include "base/strings.h"
#include "graph/not_a_model.h"
#include "graph/skeleton.h"

namespace ortune {
namespace {

std::vector<Dimension> read_shape(const onnx::TensorShapeProto& shape) {
  std::vector<Dimension> dimensions;
  for (const auto& dim : shape.dim()) {
    // Some exporters write -1 for a dynamic dimension.
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      dimensions.push_back({.size = dim.dim_value()});
    } else {
      dimensions.push_back({.name = dim.dim_param()});
    }
  }
  return dimensions;
}

void read_type(const onnx::TypeProto& type, ValueInfo& value) {
  if (type.has_tensor_type()) {
    value.type = static_cast<DataType>(type.tensor_type().elem_type());
    if (type.tensor_type().has_shape()) value.shape = read_shape(type.tensor_type().shape());
  } else if (type.has_optional_type()) {
    read_type(type.optional_type().elem_type(), value);
    value.optional = true;
  } else if (type.has_sequence_type()) {
    read_type(type.sequence_type().elem_type(), value);
    value.kind = ValueInfo::Kind::sequence;
  } else if (type.has_map_type()) {
    read_type(type.map_type().value_type(), value);
    value.kind = ValueInfo::Kind::map;
  } else if (type.value_case() != onnx::TypeProto::VALUE_NOT_SET) {
    value.kind = ValueInfo::Kind::other;
  }
}

std::string element_name(int type) {
  if (type == onnx::TensorProto::FLOAT) return "float";
  return type == onnx::TensorProto::DOUBLE ? "double"
                                           : std::string(to_string(static_cast<DataType>(type)));
}

std::string onnx_name(const onnx::TypeProto& type) {
  if (type.has_optional_type()) {
    return fmt::format("optional({})", onnx_name(type.optional_type().elem_type()));
  }
  if (type.has_sequence_type()) {
    return fmt::format("seq({})", onnx_name(type.sequence_type().elem_type()));
  }
  if (type.has_map_type()) {
    return fmt::format("map({},{})", element_name(type.map_type().key_type()),
                       onnx_name(type.map_type().value_type()));
  }
  return type.has_tensor_type()
             ? fmt::format("tensor({})", element_name(type.tensor_type().elem_type()))
             : "";
}

Metadata read_metadata(const onnx::ModelProto& model) {
  Metadata metadata{
      .producer_name = model.producer_name(),
      .domain = model.domain(),
      .version = model.has_model_version() ? std::optional(model.model_version()) : std::nullopt,
      .description = model.doc_string(),
      .graph_name = model.graph().name(),
      .graph_description = model.graph().doc_string()};
  for (const auto& entry : model.metadata_props()) metadata.properties[entry.key()] = entry.value();
  return metadata;
}

std::string domain_name(const std::string& domain) { return domain.empty() ? "ai.onnx" : domain; }

/// Walks every node and stored tensor, through subgraphs.
class Census {
 public:
  Census(std::string_view name, GraphSummary& summary) : name_(name), summary_(summary) {}

  void add(const onnx::GraphProto& graph) {
    for (const auto& tensor : graph.initializer()) add(tensor);
    for (const auto& sparse : graph.sparse_initializer()) {
      add(sparse.values());
      note_external(sparse.indices());
    }
    for (const auto& node : graph.node()) add(node);
  }

  void add(const onnx::NodeProto& node) {
    const std::string domain = domain_name(node.domain());
    const std::string op = domain == "ai.onnx" ? node.op_type() : domain + "::" + node.op_type();
    ++summary_.info.operators[op];
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_t()) add(attribute.t());
      if (attribute.has_g()) add(attribute.g());
      for (const auto& tensor : attribute.tensors()) add(tensor);
      for (const auto& graph : attribute.graphs()) add(graph);
      if (node.op_type() == "MatMulNBits" && attribute.name() == "bits") bits_ = attribute.i();
    }
  }

  [[nodiscard]] std::string precision() const {
    // MatMulNBits packs its narrow weights into uint8 tensors.
    if (bits_ > 0) return fmt::format("int{}", bits_);
    std::map<DataType, std::int64_t> counts;
    for (const auto& [type, count] : summary_.info.weights) {
      // Wider integers are shapes and indices.
      if (is_floating(type) || (bit_width(type) <= 8 && type != DataType::boolean)) {
        counts[type == DataType::uint8 ? DataType::int8 : type] += count;
      }
    }
    const auto most = std::ranges::max_element(counts, {}, [](const auto& c) { return c.second; });
    if (most != counts.end()) return std::string(to_string(most->first));
    const auto& inputs = summary_.info.inputs;
    return std::string(to_string(inputs.empty() ? DataType::undefined : inputs[0].type));
  }

 private:
  void add(const onnx::TensorProto& tensor) {
    constexpr std::size_t kMostElements = std::size_t{1} << 40U;
    const auto count = element_count(Shape(tensor.dims().begin(), tensor.dims().end()));
    if (!count || *count > kMostElements) {
      throw bad_tensor(name_, tensor.name(), "has an impossible shape");
    }
    const auto type = static_cast<DataType>(tensor.data_type());
    summary_.info.weights[type] += static_cast<std::int64_t>(*count);
    note_external(tensor, byte_count(type, *count));
  }

  void note_external(const onnx::TensorProto& tensor, std::uint64_t length = 0) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    std::string location;
    std::int64_t offset = 0;
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") location = entry.value();
      if (entry.key() == "offset") offset = parse_integer<std::int64_t>(entry.value()).value_or(-1);
    }
    if (offset < 0) throw bad_tensor(name_, tensor.name(), "has an impossible offset");
    if (!is_contained_path(location)) {
      throw bad_tensor(name_, tensor.name(),
                       fmt::format("is stored at `{}`, {}", location,
                                   contains(location, "\\") ? "but ONNX separates folders with `/`"
                                                            : "outside the model's folder"));
    }
    std::uint64_t& size = summary_.external_sizes[location];
    size = std::max(size, static_cast<std::uint64_t>(offset) + length);
  }

  std::string_view name_;
  GraphSummary& summary_;
  std::int64_t bits_ = 0;
};

}  // namespace

ValueInfo read_value(const onnx::ValueInfoProto& proto) {
  ValueInfo value{.name = proto.name(), .onnx_type = onnx_name(proto.type())};
  read_type(proto.type(), value);
  return value;
}

GraphSummary read_graph(std::string_view name, std::string_view content) {
  onnx::ModelProto model;
  const auto skeleton = strip_tensor_data(content);
  if (!skeleton || !model.ParseFromString(*skeleton) || !model.has_graph() ||
      model.opset_import().empty()) {
    throw not_a_model(name, content);
  }

  GraphSummary summary;
  GraphInfo& info = summary.info;
  info.bytes = content.size();
  info.ir_version = model.ir_version();
  info.metadata = read_metadata(model);
  info.producer = trim(model.producer_name() + " " + model.producer_version());
  for (const auto& opset : model.opset_import()) {
    info.opsets[domain_name(opset.domain())] = opset.version();
  }

  std::set<std::string_view> initialized;
  for (const auto& tensor : model.graph().initializer()) initialized.insert(tensor.name());
  for (const auto& input : model.graph().input()) {
    // Up to IR 3 every weight had to be listed as an input. Since then, a listed one is a default.
    const bool has_default = initialized.contains(input.name());
    if (has_default && model.ir_version() < 4) continue;
    info.inputs.push_back(read_value(input));
    info.inputs.back().optional |= has_default;
    info.inputs.back().has_default = has_default;
  }
  for (const auto& output : model.graph().output()) info.outputs.push_back(read_value(output));

  Census census(name, summary);
  census.add(model.graph());
  for (const auto& function : model.functions()) {
    for (const auto& node : function.node()) census.add(node);
  }
  info.precision = census.precision();
  summary.traits = find_traits(model.graph());
  for (const auto& [file, size] : summary.external_sizes) info.external_files.push_back(file);
  return summary;
}

}  // namespace ortune
