#include <fmt/format.h>

#include "base/files.h"
#include "base/platform/file.h"
#include "graph/document.h"
#include "graph/not_a_model.h"
#include "graph/read.h"
#include "graph/tensor_reader.h"

namespace ortune {
namespace {

std::string standard_as_empty(const std::string& domain) {
  return domain == "ai.onnx" ? "" : domain;
}

std::vector<Declaration> take_declarations(
    google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& protos) {
  std::vector<Declaration> declarations;
  declarations.reserve(protos.size());
  for (const auto& proto : protos) {
    declarations.push_back({read_value(proto), proto.SerializeAsString()});
  }
  protos.Clear();
  return declarations;
}

/// Empties the messages as it goes; what is left of each becomes its `rest`.
class Loader {
 public:
  Loader(std::string_view name, TensorReader::Open open)
      : name_(name), tensors_(name, std::move(open)) {}

  Document load(std::string_view content) {
    onnx::ModelProto model;
    if (!std::in_range<int>(content.size()) ||
        !model.ParseFromArray(content.data(), static_cast<int>(content.size())) ||
        !model.has_graph()) {
      throw not_a_model(name_, content);
    }
    lists_weights_ = model.ir_version() < 4;
    Document document{.graph = take(*model.mutable_graph()),
                      .ir_version = std::max<std::int64_t>(4, model.ir_version())};
    for (const auto& opset : model.opset_import()) {
      document.opsets[standard_as_empty(opset.domain())] = opset.version();
    }
    for (auto& function : *model.mutable_functions()) {
      for (auto& node : *function.mutable_node()) tensors_.embed(node);
    }
    model.clear_graph();
    model.clear_opset_import();
    document.rest = model.SerializeAsString();
    return document;
  }

 private:
  Graph take(onnx::GraphProto& proto) {
    Graph graph{.name = proto.name(),
                .inputs = take_declarations(*proto.mutable_input()),
                .outputs = take_declarations(*proto.mutable_output()),
                .values = take_declarations(*proto.mutable_value_info())};
    google::protobuf::RepeatedPtrField<onnx::TensorProto> opaque;
    for (auto& stored : *proto.mutable_initializer()) {
      const std::string name = stored.name();
      if (auto tensor = tensors_.take(stored)) {
        graph.initializers[name] = {std::move(*tensor), stored.SerializeAsString()};
      } else {
        graph.opaque_initializers.push_back(name);
        opaque.Add()->Swap(&stored);
      }
    }
    proto.mutable_initializer()->Swap(&opaque);
    for (const auto& sparse : proto.sparse_initializer()) {
      graph.opaque_initializers.push_back(sparse.values().name());
    }
    if (lists_weights_) {
      std::erase_if(graph.inputs, [&](const Declaration& input) {
        return graph.initializers.contains(input.name);
      });
    }
    for (auto& node : *proto.mutable_node()) graph.nodes.push_back(take(node));
    proto.clear_node();
    tensors_.embed(proto);
    graph.rest = proto.SerializeAsString();
    return graph;
  }

  Node take(onnx::NodeProto& proto) {
    Node node{.op = proto.op_type(),
              .domain = standard_as_empty(proto.domain()),
              .inputs = {proto.input().begin(), proto.input().end()},
              .outputs = {proto.output().begin(), proto.output().end()},
              .name = proto.name(),
              .narrow = proto.doc_string() == kNarrowNote};
    for (auto& attribute : *proto.mutable_attribute()) {
      if (attribute.has_g()) {
        node.subgraphs.push_back({attribute.name(), take(*attribute.mutable_g())});
      }
      for (auto& graph : *attribute.mutable_graphs()) {
        node.subgraphs.push_back({attribute.name(), take(graph), true});
      }
      if (!attribute.has_g() && attribute.graphs().empty()) {
        node.attributes.insert_or_assign(attribute.name(), take(attribute));
      }
    }
    proto.clear_op_type();
    proto.clear_domain();
    proto.clear_input();
    proto.clear_output();
    proto.clear_name();
    proto.clear_attribute();
    node.rest = proto.SerializeAsString();
    return node;
  }

  Attribute take(onnx::AttributeProto& proto) {
    switch (proto.type()) {
      case onnx::AttributeProto::INT: return std::int64_t{proto.i()};
      case onnx::AttributeProto::FLOAT: return proto.f();
      case onnx::AttributeProto::STRING: return proto.s();
      case onnx::AttributeProto::INTS: return Ints(proto.ints().begin(), proto.ints().end());
      case onnx::AttributeProto::FLOATS:
        return std::vector(proto.floats().begin(), proto.floats().end());
      case onnx::AttributeProto::TENSOR:
        if (auto tensor = tensors_.take(*proto.mutable_t())) return std::move(*tensor);
        break;
      default: break;
    }
    tensors_.embed(proto);
    return OpaqueAttribute{proto.SerializeAsString()};
  }

  std::string_view name_;
  TensorReader tensors_;
  bool lists_weights_ = false;  ///< Up to IR 3, every weight had to be listed as an input.
};

}  // namespace

Document Document::load(const fs::path& path) {
  const auto open = [&](const std::string& location) {
    const auto file = std::make_shared<platform::MappedFile>(path.parent_path() / location);
    return TensorReader::File{file->content(), file};
  };
  return Loader(path.string(), open).load(platform::MappedFile(path).content());
}

Document Document::parse(std::string_view name, std::string_view content,
                         const ExternalFiles& files) {
  const auto open = [&](const std::string& location) {
    const auto found = files.find(location);
    if (found != files.end()) return TensorReader::File{found->second};
    throw Error(ErrorCode::invalid_model, fmt::format("the weights of `{}` are incomplete", name),
                fmt::format("`{}` is missing", location), "pass that file's content too");
  };
  return Loader(name, open).load(content);
}

}  // namespace ortune
