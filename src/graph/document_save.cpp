#include <onnx/onnx_pb.h>

#include "base/files.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "graph/document.h"
#include "ortune/error.h"

namespace ortune {
namespace {

using Sink = std::function<void(std::string_view)>;

std::uint64_t tensor_bytes(const Graph& graph) {
  std::uint64_t total = graph.rest.size();
  for (const auto& [name, each] : graph.initializers) total += each.tensor.bytes().size();
  for (const Node& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* tensor = std::get_if<Tensor>(&attribute)) total += tensor->bytes().size();
    }
    for (const Subgraph& each : node.subgraphs) total += tensor_bytes(each.graph);
  }
  return total;
}

void put_shape(const std::vector<Dimension>& shape, onnx::TensorShapeProto& proto) {
  if (proto.dim_size() != std::ssize(shape)) proto.clear_dim();
  for (int i = 0; i < std::ssize(shape); ++i) {
    auto& dim = i < proto.dim_size() ? *proto.mutable_dim(i) : *proto.add_dim();
    dim.clear_value();
    if (const auto size = shape[i].size) {
      dim.set_dim_value(*size);
    } else if (!shape[i].name.empty()) {
      dim.set_dim_param(shape[i].name);
    }
  }
}

void put_declaration(const Declaration& value, onnx::ValueInfoProto& proto) {
  proto.ParseFromString(value.rest);
  proto.set_name(value.name);
  if (proto.has_type() && !proto.type().has_tensor_type()) return;
  if (value.type == DataType::undefined) {
    proto.clear_type();
    return;
  }
  auto& tensor = *proto.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(value.type));
  if (value.shape) {
    put_shape(*value.shape, *tensor.mutable_shape());
  } else {
    tensor.clear_shape();
  }
}

class Writer {
 public:
  Writer() = default;
  /// Large tensors go to `sink`, which is the file `location`.
  Writer(std::string location, Sink sink)
      : location_(std::move(location)), sink_(std::move(sink)) {}

  std::string write(const Document& document) {
    onnx::ModelProto model;
    model.ParseFromString(document.rest);
    model.set_ir_version(document.ir_version);
    for (const auto& [domain, version] : document.opsets) {
      auto& opset = *model.add_opset_import();
      opset.set_domain(domain);
      opset.set_version(version);
    }
    put(document.graph, *model.mutable_graph());
    if (!std::in_range<int>(model.ByteSizeLong())) {
      throw Error(ErrorCode::unsupported, "the rewritten model cannot be written",
                  "it is over 2 GB even without its large weights", "use the model as it is");
    }
    return model.SerializeAsString();
  }

  [[nodiscard]] bool used_sink() const { return offset_ > 0; }

 private:
  void put(const Graph& graph, onnx::GraphProto& proto) {
    proto.ParseFromString(graph.rest);
    proto.set_name(graph.name.empty() ? "graph" : graph.name);
    for (const auto& each : graph.inputs) put_declaration(each, *proto.add_input());
    for (const auto& each : graph.outputs) put_declaration(each, *proto.add_output());
    for (const auto& each : graph.values) put_declaration(each, *proto.add_value_info());
    for (const auto& [name, initializer] : graph.initializers) {
      auto& stored = *proto.add_initializer();
      stored.ParseFromString(initializer.rest);
      stored.set_name(name);
      put(initializer.tensor, stored);
    }
    for (const Node& node : graph.nodes) put(node, *proto.add_node());
  }

  void put(const Node& node, onnx::NodeProto& proto) {
    proto.ParseFromString(node.rest);
    proto.set_op_type(node.op);
    if (!node.domain.empty()) proto.set_domain(node.domain);
    if (!node.name.empty()) proto.set_name(node.name);
    if (node.narrow) proto.set_doc_string(std::string(kNarrowNote));
    for (const std::string& name : node.inputs) proto.add_input(name);
    for (const std::string& name : node.outputs) proto.add_output(name);
    for (const auto& [name, value] : node.attributes) {
      auto& attribute = *proto.add_attribute();
      put(value, attribute);
      attribute.set_name(name);
    }
    onnx::AttributeProto* last = nullptr;
    for (const auto& [name, graph, listed] : node.subgraphs) {
      if (last == nullptr || last->name() != name) last = proto.add_attribute();
      last->set_name(name);
      last->set_type(listed ? onnx::AttributeProto::GRAPHS : onnx::AttributeProto::GRAPH);
      put(graph, listed ? *last->add_graphs() : *last->mutable_g());
    }
  }

  void put(const Attribute& value, onnx::AttributeProto& proto) {
    if (const auto* integer = std::get_if<std::int64_t>(&value)) {
      proto.set_type(onnx::AttributeProto::INT);
      proto.set_i(*integer);
    } else if (const auto* real = std::get_if<float>(&value)) {
      proto.set_type(onnx::AttributeProto::FLOAT);
      proto.set_f(*real);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      proto.set_type(onnx::AttributeProto::STRING);
      proto.set_s(*text);
    } else if (const auto* integers = std::get_if<Ints>(&value)) {
      proto.set_type(onnx::AttributeProto::INTS);
      proto.mutable_ints()->Add(integers->begin(), integers->end());
    } else if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
      proto.set_type(onnx::AttributeProto::FLOATS);
      proto.mutable_floats()->Add(reals->begin(), reals->end());
    } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
      proto.set_type(onnx::AttributeProto::TENSOR);
      put(*tensor, *proto.mutable_t());
    } else {
      proto.ParseFromString(std::get<OpaqueAttribute>(value).rest);
    }
  }

  void put(const Tensor& tensor, onnx::TensorProto& proto) {
    // Shape inference cannot read external tensors, so any that might be a shape stays inside.
    constexpr std::size_t kLeastOutside = 16384;
    constexpr std::size_t kPage = 4096;  // A runtime maps aligned weights, and copies others.
    proto.set_data_type(static_cast<int>(tensor.type()));
    proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
    const std::string_view bytes = text_of(tensor.bytes());
    if (tensor.type() == DataType::string) {
      for (const std::string& each : tensor.strings()) proto.add_string_data(each);
    } else if (!sink_ || bytes.size() < kLeastOutside) {
      proto.set_raw_data(std::string(bytes));
    } else {
      const std::string padding((kPage - (offset_ % kPage)) % kPage, '\0');
      sink_(padding);
      sink_(bytes);
      offset_ += padding.size();
      proto.set_data_location(onnx::TensorProto::EXTERNAL);
      const auto note = [&](const char* key, const std::string& value) {
        auto& entry = *proto.add_external_data();
        entry.set_key(key);
        entry.set_value(value);
      };
      note("location", location_);
      note("offset", std::to_string(offset_));
      note("length", std::to_string(bytes.size()));
      offset_ += bytes.size();
    }
  }

  std::string location_;
  Sink sink_;
  std::uint64_t offset_ = 0;
};

}  // namespace

bool Document::fits_one_file() const {
  return tensor_bytes(graph) + rest.size() < kLargestSingleFile;
}

std::vector<fs::path> Document::save(const fs::path& path, Weights weights) const {
  if (weights == Weights::inside_if_possible && fits_one_file()) {
    write_file(path, Writer().write(*this));
    return {path};
  }
  const fs::path data_path = fs::path(path) += ".data";
  platform::AtomicFile graph_file(path);
  platform::AtomicFile data(data_path);
  Writer writer(data_path.filename().string(),
                [&](std::string_view bytes) { data.file().write(bytes); });
  graph_file.file().write(writer.write(*this));
  if (writer.used_sink()) data.commit();
  graph_file.commit();
  return writer.used_sink() ? std::vector{path, data_path} : std::vector{path};
}

std::string Document::serialise(ExternalFiles& files) const {
  if (fits_one_file()) return Writer().write(*this);
  const std::string location = "rewritten.onnx.data";
  std::string& data = files[location] = {};
  return Writer(location, [&](std::string_view bytes) { data += bytes; }).write(*this);
}

}  // namespace ortune
