#include <algorithm>
#include <cstdlib>
#include <map>

#include "graph/ops/operator.h"
#include "graph/passes/passes.h"

namespace ortune {
namespace {

class Shifter {
 public:
  explicit Shifter(Editor& editor)
      : editor_(editor),
        facts_(editor),
        rounds_values_(std::ranges::any_of(
            editor.nodes(), [](const Node* node) { return node->op == "QuantizeLinear"; })) {}

  void shift_at(Node& node) {
    if (node.op == "DequantizeLinear" && rounds_values_) shift_pair(node);
    const ops::Operator& op = ops::named(node.op);
    if (!op.is(ops::kMaySaturate) || node.narrow) return;
    // Signed activations have kernels of their own, which take no unsigned weights.
    for (const std::size_t input :
         {op.input("input"), op.find_input("input_zero_point").value_or(0)}) {
      if (facts_[node.input(input)].type == DataType::int8) return;
    }
    ops::Positions inputs;
    bool can_saturate = false;
    for (const std::string name : {"weights", "recurrent"}) {
      const auto weights = op.find_input(name);
      if (!weights) continue;
      const std::size_t zero_point = op.input(name + "_zero_point");
      if (!is_signed(node.input(*weights)) || !is_zero_point(node.input(zero_point))) return;
      can_saturate |= is_wide(node.input(*weights));
      inputs.insert(inputs.end(), {*weights, zero_point});
    }
    if (!can_saturate) return;
    for (const std::size_t input : inputs) shift_input(node, input);
  }

 private:
  /// ONNX Runtime fuses a DequantizeLinear of weights and its consumer into an integer GEMM.
  void shift_pair(Node& node) {
    const auto scale = editor_.constant(node.input(1));
    if (!scale || !is_zero_point(node.input(2))) return;
    const Node* rounding = editor_.producer(node.input());
    if (is_wide(node.input())) {
      shift_input(node, 0);
    } else if (rounding != nullptr && rounding->op == "QuantizeLinear" &&
               editor_.constant(rounding->input()) && is_signed(rounding->input(2))) {
      Node again{
          .op = rounding->op,
          .domain = rounding->domain,
          .inputs = {rounding->input(0), rounding->input(1), shifted(rounding->input(2), {})},
          .attributes = rounding->attributes};
      again.attributes.erase("output_dtype");
      editor_.set_input(node, 0, editor_.add(node.input() + "/unsigned", std::move(again)));
    } else {
      return;
    }
    shift_input(node, 2, scale->shape());
  }

  [[nodiscard]] bool is_signed(const std::string& value) const {
    return editor_.constant(value, DataType::int8).has_value();
  }
  [[nodiscard]] bool is_zero_point(const std::string& value) const {
    return value.empty() || is_signed(value);
  }
  /// Whether a 16-bit sum of two products can saturate. Up to 2 x 255 x 64 fits.
  [[nodiscard]] bool is_wide(const std::string& value) const {
    const auto weights = editor_.constant(value, DataType::int8);
    return weights && std::ranges::any_of(weights->data<std::int8_t>(),
                                          [](std::int8_t each) { return std::abs(each) > 64; });
  }

  /// A zero point that is left out stands for zeros of this shape.
  std::string shifted(const std::string& value, const Shape& shape) {
    if (shifted_.contains(value)) return shifted_[value];
    const Tensor from = editor_.constant(value).value_or(Tensor(DataType::int8, shape));
    Tensor to(DataType::uint8, from.shape());
    std::ranges::transform(from.data<std::int8_t>(), to.mutable_data<std::uint8_t>().begin(),
                           [](std::int8_t each) { return static_cast<std::uint8_t>(each + 128); });
    std::string name = editor_.add_constant(value + "/unsigned", std::move(to));
    if (!value.empty()) shifted_[value] = name;
    return name;
  }

  void shift_input(Node& node, std::size_t index, const Shape& shape = {}) {
    editor_.set_input(node, index, shifted(node.input(index), shape));
  }

  Editor& editor_;
  Facts facts_;
  bool rounds_values_;
  std::map<std::string, std::string> shifted_;
};

}  // namespace

void make_weights_unsigned(Document& document) {
  edit(document, [](Editor& editor) {
    Shifter shifter(editor);
    for (Node* node : editor.nodes()) shifter.shift_at(*node);
  });
}

}  // namespace ortune
