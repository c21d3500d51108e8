#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <cstring>

#include "base/elements.h"
#include "base/files.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "graph/document.h"
#include "graph/not_a_model.h"
#include "graph/read.h"

namespace ortune {
namespace {

/// The bytes of an external file, or of one tensor.
struct StoredBytes {
  std::string_view content;
  std::shared_ptr<const void> owner;  ///< If there is none, tensors are copied out.
};

using OpenExternal = std::function<StoredBytes(const std::string& location)>;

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

StoredBytes owning(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner};
}

bool is_external(const onnx::TensorProto& proto) {
  return proto.data_location() == onnx::TensorProto::EXTERNAL;
}

/// Takes the elements out of stored tensors, wherever and however they are stored.
class TensorReader {
 public:
  /// `model` is for errors.
  TensorReader(std::string_view model, OpenExternal open) : model_(model), open_(std::move(open)) {}

  /// Leaves in `proto` only what a Tensor does not hold. Nothing, and no change, for an element
  /// type that is not known.
  std::optional<Tensor> take(onnx::TensorProto& proto) {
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

  /// These move external weights into a message that is kept as it is.
  void embed(onnx::TensorProto& proto) {
    if (!is_external(proto)) return;
    proto.set_raw_data(std::string(external(proto).content));
    proto.clear_external_data();
    proto.clear_data_location();
  }

  void embed(onnx::SparseTensorProto& sparse) {
    embed(*sparse.mutable_values());
    embed(*sparse.mutable_indices());
  }

  void embed(onnx::AttributeProto& attribute) {
    if (attribute.has_t()) embed(*attribute.mutable_t());
    if (attribute.has_sparse_tensor()) embed(*attribute.mutable_sparse_tensor());
    if (attribute.has_g()) embed(*attribute.mutable_g());
    for (auto& tensor : *attribute.mutable_tensors()) embed(tensor);
    for (auto& graph : *attribute.mutable_graphs()) embed(graph);
  }

  void embed(onnx::GraphProto& graph) {
    for (auto& tensor : *graph.mutable_initializer()) embed(tensor);
    for (auto& sparse : *graph.mutable_sparse_initializer()) embed(sparse);
    for (auto& node : *graph.mutable_node()) embed(node);
  }

  void embed(onnx::NodeProto& node) {
    for (auto& attribute : *node.mutable_attribute()) embed(attribute);
  }

 private:
  StoredBytes external(const onnx::TensorProto& proto) {
    std::map<std::string, std::string> fields{{"offset", "0"}};
    for (const auto& entry : proto.external_data()) fields[entry.key()] = entry.value();
    const std::string& location = fields["location"];
    if (!is_contained_path(location)) {
      throw bad_tensor(model_, proto.name(), "is stored outside the model's folder");
    }
    if (!files_.contains(location)) files_[location] = open_(location);
    const StoredBytes& file = files_[location];

    const auto offset = parse_integer<std::size_t>(fields["offset"]);
    if (!offset || *offset > file.content.size()) {
      throw bad_tensor(model_, proto.name(), "has an impossible offset");
    }
    const std::size_t size =
        bit_width(type_of(proto)) > 0
            ? byte_count(type_of(proto), element_count(shape_of(proto)).value_or(0))
            : parse_integer<std::size_t>(fields["length"]).value_or(std::string_view::npos);
    const std::string_view bytes = file.content.substr(*offset, size);
    const auto alignment = static_cast<std::size_t>(std::max(1, bit_width(type_of(proto)) / 8));
    if (!file.owner || *offset % alignment != 0) return owning(std::string(bytes));
    return {bytes, file.owner};
  }

  Tensor elements_of(onnx::TensorProto& proto) {
    const auto count = element_count(shape_of(proto));
    if (!count) throw bad_tensor(model_, proto.name(), "has an impossible shape");
    if (type_of(proto) == DataType::string) {
      if (std::cmp_not_equal(*count, proto.string_data_size())) {
        throw bad_tensor(model_, proto.name(), "is cut short");
      }
      return Tensor::from_strings({proto.string_data().begin(), proto.string_data().end()},
                                  shape_of(proto));
    }
    const StoredBytes bytes =
        is_external(proto) ? external(proto)
                           : owning(proto.has_raw_data() ? std::move(*proto.mutable_raw_data())
                                                         : typed_bytes(proto));
    if (bytes.content.size() != byte_count(type_of(proto), *count)) {
      throw bad_tensor(model_, proto.name(), "does not have the size of its shape");
    }
    return Tensor::view(type_of(proto), shape_of(proto), bytes_of(bytes.content), bytes.owner);
  }

  std::string model_;
  OpenExternal open_;
  std::map<std::string, StoredBytes> files_;
};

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
  Loader(std::string_view name, OpenExternal open) : name_(name), tensors_(name, std::move(open)) {}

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
    return StoredBytes{file->content(), file};
  };
  return Loader(path.string(), open).load(platform::MappedFile(path).content());
}

Document Document::parse(std::string_view name, std::string_view content,
                         const ExternalFiles& files) {
  const auto open = [&](const std::string& location) {
    const auto found = files.find(location);
    if (found != files.end()) return StoredBytes{found->second};
    throw Error(ErrorCode::invalid_model, fmt::format("the weights of `{}` are incomplete", name),
                fmt::format("`{}` is missing", location), "pass that file's content too");
  };
  return Loader(name, open).load(content);
}

}  // namespace ortune
