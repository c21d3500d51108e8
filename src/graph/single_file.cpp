#include "graph/single_file.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include "base/elements.h"
#include "base/files.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "graph/not_a_model.h"

namespace ortune {
namespace {

class Inliner {
 public:
  explicit Inliner(fs::path folder) : folder_(std::move(folder)) {}

  void add(onnx::GraphProto& graph) {
    for (auto& tensor : *graph.mutable_initializer()) add(tensor);
    for (auto& sparse : *graph.mutable_sparse_initializer()) {
      add(*sparse.mutable_values());
      add(*sparse.mutable_indices());
    }
    for (auto& node : *graph.mutable_node()) add(node);
  }

  void add(onnx::NodeProto& node) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) add(*attribute.mutable_t());
      if (attribute.has_g()) add(*attribute.mutable_g());
      for (auto& tensor : *attribute.mutable_tensors()) add(tensor);
      for (auto& graph : *attribute.mutable_graphs()) add(graph);
    }
  }

 private:
  /// Opening the model has checked the locations and the files' sizes.
  void add(onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    std::map<std::string, std::string> fields;
    for (const auto& entry : tensor.external_data()) fields[entry.key()] = entry.value();
    const fs::path path = folder_ / fields["location"];
    const std::string_view content = files_.try_emplace(path, path).first->second.content();
    const std::size_t count =
        element_count(Shape(tensor.dims().begin(), tensor.dims().end())).value_or(0);
    tensor.set_raw_data(
        std::string(content.substr(parse_integer<std::size_t>(fields["offset"]).value_or(0),
                                   byte_count(static_cast<DataType>(tensor.data_type()), count))));
    tensor.clear_external_data();
    tensor.clear_data_location();
  }

  fs::path folder_;
  std::map<fs::path, platform::MappedFile> files_;
};

}  // namespace

void write_single_file(const fs::path& graph, const fs::path& copy) {
  onnx::ModelProto model;
  const std::string content = read_file(graph);
  if (!model.ParseFromString(content)) throw not_a_model(graph.string(), content);
  Inliner inliner(graph.parent_path());
  inliner.add(*model.mutable_graph());
  for (auto& function : *model.mutable_functions()) {
    for (auto& node : *function.mutable_node()) inliner.add(node);
  }
  write_file(copy, model.SerializeAsString());
}

}  // namespace ortune
