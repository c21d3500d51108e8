#include <onnx/onnx_pb.h>

#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "graph/graph.h"
#include "graph/ops/operator.h"
#include "graph/read.h"

namespace ortune {
namespace {

bool is_large_shape(const onnx::TensorProto& tensor) {
  constexpr std::int64_t kMostElements = 127 / 8;
  return tensor.data_type() == onnx::TensorProto::INT64 && tensor.dims_size() == 1 &&
         tensor.dims(0) > kMostElements;
}

class Finder {
 public:
  void add(const onnx::GraphProto& graph) {
    for (const auto& tensor : graph.initializer()) constants_[tensor.name()] = &tensor;
    for (const auto& node : graph.node()) add(node);
  }

  [[nodiscard]] GraphTraits traits() const {
    GraphTraits traits = traits_;
    traits.full_range_int8 = has_int8_ && (multiplies_ || (quantises_ && dequantises_));
    return traits;
  }

 private:
  [[nodiscard]] const onnx::TensorProto* constant(const onnx::NodeProto& node, int input) const {
    const auto found = input >= 0 && input < node.input_size() ? constants_.find(node.input(input))
                                                               : constants_.end();
    return found == constants_.end() ? nullptr : found->second;
  }

  void add(const onnx::NodeProto& node) {
    const std::string& op = node.op_type();
    for (const auto& attribute : node.attribute()) {
      if (op == "Constant" && attribute.has_t() && node.output_size() > 0) {
        constants_[node.output(0)] = &attribute.t();
      }
      if (!attribute.has_g()) continue;
      traits_.control_flow = true;
      add(attribute.g());
    }
    if (ops::named(op).is(ops::kShapeFromInput)) {
      const auto* shape = constant(node, 1);
      traits_.large_shape_constant |= shape != nullptr && is_large_shape(*shape);
    }
    add_integers(node);
  }

  void add_integers(const onnx::NodeProto& node) {
    const std::string& op = node.op_type();
    quantises_ |= op == "QuantizeLinear";
    dequantises_ |= op == "DequantizeLinear";
    if (node.doc_string() == kNarrowNote) return;
    multiplies_ |= ops::named(op).is(ops::kMaySaturate);
    for (const auto& attribute : node.attribute()) {
      has_int8_ |= (attribute.name() == "to" || attribute.name() == "output_dtype") &&
                   attribute.i() == onnx::TensorProto::INT8;
    }
    for (int i = 0; i < node.input_size(); ++i) {
      const auto* tensor = constant(node, i);
      if (tensor == nullptr || tensor->data_type() != onnx::TensorProto::INT8) continue;
      has_int8_ = true;
      traits_.int8_conv_integer |= op == "ConvInteger" && i == 1;
      traits_.shares_int8 |= op != "QuantizeLinear" && !used_.insert(tensor).second;
    }
  }

  std::unordered_map<std::string_view, const onnx::TensorProto*> constants_;
  std::unordered_set<const onnx::TensorProto*> used_;
  GraphTraits traits_;
  bool has_int8_ = false;
  bool multiplies_ = false;
  bool quantises_ = false;
  bool dequantises_ = false;
};

}  // namespace

GraphTraits find_traits(const onnx::GraphProto& graph) {
  Finder finder;
  finder.add(graph);
  return finder.traits();
}

}  // namespace ortune
