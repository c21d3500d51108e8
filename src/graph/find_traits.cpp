#include "graph/find_traits.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <unordered_map>

namespace ortune {
namespace {

bool is_one_of(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

bool is_large_shape(const onnx::TensorProto& tensor) {
  constexpr std::int64_t kMostElements = 127 / 8;
  return tensor.data_type() == onnx::TensorProto::INT64 && tensor.dims_size() == 1 &&
         tensor.dims(0) > kMostElements;
}

/// Weights of 7 bits cannot saturate. Ones that are not at hand are taken to use all 8.
bool uses_all_bits(const onnx::TensorProto& tensor) {
  return tensor.raw_data().empty() || std::ranges::any_of(tensor.raw_data(), [](char c) {
           return std::abs(static_cast<signed char>(c)) > 64;
         });
}

/// The input that holds a quantised operator's weights; -1 for other operators.
int weights_input(std::string_view op) {
  if (is_one_of(op, {"MatMulInteger", "ConvInteger", "DynamicQuantizeMatMul",
                     "MatMulIntegerToFloat", "QAttention"})) {
    return 1;
  }
  if (is_one_of(op, {"QLinearConv", "QLinearMatMul", "QGemm"})) return 3;
  return op == "DequantizeLinear" ? 0 : -1;
}

class Finder {
 public:
  void add(const onnx::GraphProto& graph) {
    for (const auto& tensor : graph.initializer()) constants_[tensor.name()] = &tensor;
    for (const auto& node : graph.node()) add(node);
  }

  [[nodiscard]] GraphTraits traits() const {
    GraphTraits traits = traits_;
    traits.full_range_int8 &= quantises_activations_;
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
    if (is_one_of(op, {"Reshape", "Expand", "Split", "Slice", "Tile", "Pad", "Squeeze", "Unsqueeze",
                       "SplitToSequence"})) {
      const auto* shape = constant(node, 1);
      traits_.large_shape_constant |= shape != nullptr && is_large_shape(*shape);
    }
    const auto* weights = constant(node, weights_input(op));
    quantises_activations_ |= op == "QuantizeLinear" || weights_input(op) > 0;
    if (weights == nullptr || weights->data_type() != onnx::TensorProto::INT8) return;
    traits_.int8_conv_integer |= op == "ConvInteger";
    traits_.full_range_int8 |= uses_all_bits(*weights);
  }

  std::unordered_map<std::string_view, const onnx::TensorProto*> constants_;
  GraphTraits traits_;
  bool quantises_activations_ = false;
};

}  // namespace

GraphTraits find_traits(const onnx::GraphProto& graph) {
  Finder finder;
  finder.add(graph);
  return finder.traits();
}

}  // namespace ortune
