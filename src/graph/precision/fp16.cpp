#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/half.h"
#include "base/strings.h"
#include "graph/ops/operator.h"
#include "graph/passes/match.h"
#include "graph/precision/precision.h"

namespace ortune {
namespace {

using Names = std::set<std::string>;

// Inputs that calibration never saw will give somewhat larger values.
constexpr float kLargestCalibrated = kLargestHalf / 4;
constexpr double kSmallestNormalHalf = 0x1p-14;

/// A node that works on float32, and could as well on float16.
struct FloatNode {
  Node* node;
  // The positions of the values that have that type. The others are indices, shapes and the like.
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> outputs;
  bool only_moves = false;  ///< It copies elements, and computes none.
};

FloatNode float_operands(Node& node, const ops::Operator& op) {
  FloatNode use{&node, {}, {}, op.is(ops::kMoves)};
  std::set<std::size_t> inputs;
  std::set<std::size_t> outputs{0};
  for (const std::string& name : split(op.float16, ' ')) {
    if (const auto position = op.find_input(name)) inputs.insert(*position);
    if (const auto position = ops::position_in(op.outputs, name)) outputs.insert(*position);
  }
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.inputs[i].empty() && (op.float16 == ops::kAll || inputs.contains(i))) {
      use.inputs.push_back(i);
    }
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (!node.outputs[i].empty() && (use.only_moves || outputs.contains(i))) {
      use.outputs.push_back(i);
    }
  }
  return use;
}

bool needs_float32(const Editor& editor, const Node& node) {
  if (node.is("BatchNormalization")) return node.outputs.size() > 1;  // It is being trained.
  const Node* next = editor.sole_consumer(node.output());
  return next != nullptr && next->is("Sqrt");  // It gives a variance.
}

/// Those of one scope, in order. A node whose type cannot be told is left out.
std::vector<FloatNode> find_float_nodes(const Editor& editor) {
  const Facts facts(editor);
  std::set<std::string> floats;  // For operators that Facts does not know.
  std::vector<FloatNode> found;
  for (Node* node : editor.nodes()) {
    const ops::Operator& op = ops::of(*node);
    if (op.float16.empty()) continue;
    FloatNode use = float_operands(*node, op);
    const bool is_float = std::ranges::any_of(use.inputs, [&](std::size_t index) {
      const std::string& name = node->inputs[index];
      return facts[name].type == DataType::float32 || floats.contains(name);
    });
    if (!is_float) continue;
    for (const std::size_t index : use.outputs) floats.insert(node->outputs[index]);
    if (!needs_float32(editor, *node)) found.push_back(std::move(use));
  }
  return found;
}

struct Magnitude {
  void add(std::span<const float> values) {
    for (const float value : values) {
      if (!std::isfinite(value)) continue;  // Those are the same in float16.
      largest = std::max(largest, std::abs(value));
      squares += static_cast<double>(value) * value;
    }
    count += values.size();
  }

  /// The square of the relative error that rounding adds, in units of float16's usual one.
  [[nodiscard]] double rounding() const {
    if (squares == 0) return 0;
    return 1 + (kSmallestNormalHalf * kSmallestNormalHalf * static_cast<double>(count) / squares);
  }

  float largest = 0;
  double squares = 0;
  std::size_t count = 0;
};

/// Whether no element overflows, and they do not all vanish, as the epsilon of a divisor would.
bool fits(const Tensor& constant) {
  constexpr float kLeast = 0x1p-18F;  // Below it, float16 keeps under six bits.
  Magnitude size;
  size.add(constant.data<float>());
  return size.largest <= kLargestHalf && (size.largest == 0 || size.largest >= kLeast);
}

Tensor halved(const Tensor& constant) {
  Tensor result(DataType::float16, constant.shape());
  std::ranges::transform(constant.data<float>(),
                         reinterpret_cast<std::uint16_t*>(result.mutable_bytes().data()), to_half);
  return result;
}

/// Drops the nodes with a constant that does not fit. What is made from one stays in float32 too,
/// until a softmax or a normalisation bounds it. An attention mask is such a value.
void drop_misfits(const Editor& editor, std::vector<FloatNode>& nodes, Names& huge) {
  std::set<const Node*> dropped;
  for (const Node* node : editor.nodes()) {
    bool is_huge = false;
    if (const auto* filling = node->find<Tensor>("value");
        filling != nullptr && !node->is("Constant")) {
      is_huge = filling->type() == DataType::float32 && !fits(*filling);
    }
    for (const std::string& name : node->inputs) {
      is_huge |= huge.contains(name);
      const std::optional<Tensor> constant = editor.constant(name, DataType::float32);
      if (!constant || fits(*constant)) continue;
      dropped.insert(node);
      is_huge |= std::ranges::any_of(constant->data<float>(),
                                     [](float value) { return std::abs(value) > kLargestHalf; });
    }
    if (!is_huge) continue;
    dropped.insert(node);
    if (!ops::of(*node).is(ops::kBounded)) huge.insert(node->outputs.begin(), node->outputs.end());
  }
  std::erase_if(nodes, [&](const FloatNode& each) { return dropped.contains(each.node); });
}

/// Converts nodes in their order. Each value keeps its name and type, as a cast of its float16 twin
/// that is tidied away if nothing needs it; so outputs, subgraphs and other nodes are untouched.
class Converter {
 public:
  explicit Converter(Editor& editor) : editor_(editor) {}

  void convert(const FloatNode& use) {
    Node changed = *use.node;
    if (use.only_moves && !gains(use)) return;
    for (const std::size_t index : use.inputs) {
      changed.inputs[index] = twin_of(changed.inputs[index]);
    }
    const std::vector<std::string> names = changed.outputs;
    for (const std::size_t index : use.outputs) {
      changed.outputs[index] = twins_[names[index]] = editor_.unique_name(names[index] + "/fp16");
    }
    editor_.replace(*use.node, std::move(changed));
    for (const std::size_t index : use.outputs) {
      Node back = cast_node(twins_[names[index]], DataType::float32);
      back.outputs = {names[index]};
      editor_.add(std::move(back));
    }
  }

  /// A value need not be cast back only to have its shape read.
  void measure_twins() {
    for (Node* node : editor_.nodes()) {
      if (!node->is_any({"Shape", "Size"}) || !twins_.contains(node->input())) continue;
      editor_.set_input(*node, 0, twins_[node->input()]);
    }
  }

 private:
  /// A node that only moves data is converted only if that data is float16 already, or a table.
  [[nodiscard]] bool gains(const FloatNode& use) const {
    return std::ranges::any_of(use.inputs, [&](std::size_t index) {
      const std::string& name = use.node->inputs[index];
      return twins_.contains(name) || (use.node->is("Gather") && editor_.constant(name));
    });
  }

  const std::string& twin_of(const std::string& value) {
    std::string& twin = twins_[value];
    if (!twin.empty()) return twin;
    const std::optional<Tensor> constant = editor_.constant(value);
    twin = constant ? editor_.add_constant(value + "/fp16", halved(*constant))
                    : editor_.add(value + "/fp16", cast_node(value, DataType::float16));
    return twin;
  }

  Editor& editor_;
  std::map<std::string, std::string> twins_;
};

std::vector<std::string> values_of(const Editor& editor, const FloatNode& use) {
  std::vector<std::string> names;
  for (const std::size_t index : use.inputs) {
    if (!editor.constant(use.node->inputs[index])) names.push_back(use.node->inputs[index]);
  }
  for (const std::size_t index : use.outputs) names.push_back(use.node->outputs[index]);
  return names;
}

}  // namespace

void fp16(Document& document, const Json& parameters) {
  const Json& layers = member(parameters, "layers");
  if (!layers.is_null() && !layers.is_object()) reject_json("`layers` is not an object");
  Names huge;
  edit(document, [&](Editor& editor) {
    std::vector<FloatNode> nodes = find_float_nodes(editor);
    drop_misfits(editor, nodes, huge);
    const bool is_listed = layers.is_object() && editor.outer() == nullptr;
    Converter converter(editor);
    for (const FloatNode& use : nodes) {
      if (!is_listed || layers.contains(use.node->output())) converter.convert(use);
    }
    converter.measure_twins();
  });
}

Calibration calibrate_fp16(const Document& document, const Observe& observe,
                           const CalibrationOptions& /*options*/) {
  std::map<std::string, std::vector<std::string>> touched;  // By each layer.
  std::set<std::string> moves;
  std::map<std::string, Magnitude> sizes;
  Document copy = document;
  edit_main(copy, [&](Editor& editor) {
    Names huge;
    std::vector<FloatNode> nodes = find_float_nodes(editor);
    drop_misfits(editor, nodes, huge);
    for (const FloatNode& use : nodes) {
      if (use.only_moves) moves.insert(use.node->output());
      for (const std::string& name : touched[use.node->output()] = values_of(editor, use)) {
        sizes.try_emplace(name);
      }
    }
  });
  std::vector<std::string> names;
  names.reserve(sizes.size());
  for (const auto& [name, size] : sizes) names.push_back(name);
  if (!names.empty()) {
    observe(document, names, [&](const Tensors& values) {
      for (std::size_t i = 0; i < names.size(); ++i) {
        sizes[names[i]].add(values[i].tensor.data<float>());
      }
    });
  }

  Calibration result{.parameters = {{"layers", Json::object()}}};
  for (const auto& [layer, values] : touched) {
    double error = 0;
    float largest = 0;
    for (const std::string& name : values) {
      error += sizes[name].rounding();
      largest = std::max(largest, sizes[name].largest);
    }
    if (largest > kLargestCalibrated) continue;
    result.parameters["layers"][layer] = Json::object();
    result.errors[layer] = moves.contains(layer) ? 0 : error;
  }
  return result;
}

}  // namespace ortune
