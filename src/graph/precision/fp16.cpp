#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/half.h"
#include "base/named.h"
#include "base/strings.h"
#include "graph/ops/operator.h"
#include "graph/passes/match.h"
#include "graph/precision/precision.h"
#include "graph/precision/residual_streams.h"
#include "graph/precision/score_masks.h"

namespace ortune {
namespace {

using Names = std::set<std::string>;

// Inputs that calibration never saw will give somewhat larger values.
constexpr float kLargestCalibrated = kLargestHalf / 4;
constexpr double kSmallestNormalHalf = 0x1p-14;
constexpr int kLargestShift = 8;  // More would take too many bits from small weights.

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

/// RoPE's angles grow with the position, and float16 would round them by whole radians.
bool gives_angles(const Editor& editor, const Node& node, int steps = 4) {
  return std::ranges::any_of(editor.consumers(node.output()), [&](const Node* user) {
    return user->is_any({"Cos", "Sin"}) ||
           (steps > 0 && ops::of(*user).is(ops::kMoves) && gives_angles(editor, *user, steps - 1));
  });
}

/// Whether it multiplies by cached keys or values: an input of the model with four axes. A step
/// reads those once, so casting them costs more than the product.
bool reads_cache(const Editor& editor, const Node* node) {
  if (node == nullptr || !node->is("MatMul")) return false;
  const Node* turn = editor.producer(node->input(1), "Transpose");
  const Declaration* input =
      find_named(editor.document().graph.inputs, turn != nullptr ? turn->input() : node->input(1));
  return input != nullptr && input->shape && input->shape->size() == 4;
}

bool needs_float32(const Editor& editor, const Node& node) {
  if (node.is("BatchNormalization")) return node.outputs.size() > 1;  // It is being trained.
  if (gives_angles(editor, node) ||
      reads_cache(editor, node.is("Softmax") ? editor.producer(node.input()) : &node)) {
    return true;
  }
  const Node* next = editor.sole_consumer(node.output());
  return next != nullptr && next->is("Sqrt");  // It gives a variance.
}

/// The values that are arithmetic on integers, such as positions and masks. Float16
/// counts only to 2,048, and they are too few to gain from it.
Names made_of_integers(const Editor& editor, const Facts& facts) {
  Names found;
  const auto is_count = [&](const std::string& name) {
    const DataType type = facts[name].type;
    return type == DataType::int64 || type == DataType::int32 || type == DataType::boolean;
  };
  for (const Node* node : editor.nodes()) {
    const auto is_found = [&](const std::string& name) { return found.contains(name); };
    const bool goes_on = std::ranges::any_of(node->inputs, is_found) &&
                         std::ranges::all_of(node->inputs,
                                             [&](const std::string& name) {
                                               return name.empty() || is_found(name) ||
                                                      is_count(name) || editor.constant(name);
                                             }) &&
                         ops::of(*node).is(ops::kElementwise | ops::kMoves);
    if (goes_on || node->is("Range") || (node->is("Cast") && is_count(node->input()))) {
      std::ranges::copy_if(
          node->outputs, std::inserter(found, found.end()),
          [&](const std::string& name) { return !name.empty() && !is_count(name); });
    }
  }
  return found;
}

/// Those of one scope, in order. A node whose type cannot be told is left out.
std::vector<FloatNode> find_float_nodes(const Editor& editor) {
  const Facts facts(editor);
  const Names exact = made_of_integers(editor, facts);
  std::set<std::string> floats;  // For operators that Facts does not know.
  std::vector<FloatNode> found;
  for (Node* node : editor.nodes()) {
    const ops::Operator& op = ops::of(*node);
    if (op.float16.empty()) continue;
    FloatNode use = float_operands(*node, op);
    std::erase_if(use.inputs, [&](std::size_t index) {  // A mask may be of either type.
      return facts[node->inputs[index]].type == DataType::boolean;
    });
    const bool is_float = std::ranges::any_of(use.inputs, [&](std::size_t index) {
      const std::string& name = node->inputs[index];
      return facts[name].type == DataType::float32 || floats.contains(name);
    });
    if (!is_float) continue;
    for (const std::size_t index : use.outputs) floats.insert(node->outputs[index]);
    if (needs_float32(editor, *node) || exact.contains(node->output())) continue;
    found.push_back(std::move(use));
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

Tensor halved(const Tensor& constant, float limit) {
  Tensor result(DataType::float16, constant.shape());
  std::ranges::transform(constant.data<float>(),
                         reinterpret_cast<std::uint16_t*>(result.mutable_bytes().data()),
                         [&](float value) { return to_half(std::clamp(value, -limit, limit)); });
  return result;
}

/// What is known of the values that do not fit, over all scopes.
struct Misfits {
  Names huge;
  ScoreMasks masks;
};

/// Drops the nodes with a constant that does not fit. What is made from one stays in float32 too,
/// until a softmax or a normalisation bounds it, or it is clamped as an attention mask.
void drop_misfits(const Editor& editor, std::vector<FloatNode>& nodes, Misfits& misfits) {
  std::set<const Node*> dropped;
  for (const Node* node : editor.nodes()) {
    const bool clamps = misfits.masks.follow(editor, *node);
    bool is_huge = false;
    if (const auto* filling = node->find<Tensor>("value");
        filling != nullptr && !node->is("Constant")) {
      is_huge = filling->type() == DataType::float32 && !fits(*filling);
    }
    for (const std::string& name : node->inputs) {
      if (clamps && misfits.masks.needs_clamp(name)) continue;
      is_huge |= misfits.huge.contains(name);
      const std::optional<Tensor> constant = editor.constant(name, DataType::float32);
      if (!constant || fits(*constant)) continue;
      dropped.insert(node);
      is_huge |= std::ranges::any_of(constant->data<float>(),
                                     [](float value) { return std::abs(value) > kLargestHalf; });
    }
    if (!is_huge) continue;
    dropped.insert(node);
    if (clamps) misfits.masks.forget(node->output());  // The scores themselves are too large.
    if (ops::of(*node).is(ops::kBounded)) continue;
    misfits.huge.insert(node->outputs.begin(), node->outputs.end());
  }
  std::erase_if(nodes, [&](const FloatNode& each) { return dropped.contains(each.node); });
}

/// The float16 twins that subgraphs need of the main graph's weights. The branches of an If share
/// them, so they go into the main graph.
struct SharedTwins {
  std::map<std::string, std::string> names;
  std::map<std::string, Tensor> tensors;
};

/// Converts nodes in their order. Each value keeps its name and type, as a cast of its float16 twin
/// that is tidied away if nothing needs it; so outputs, subgraphs and other nodes are untouched.
class Converter {
 public:
  Converter(Editor& editor, const ScoreMasks& masks, SharedTwins& shared)
      : editor_(editor), masks_(masks), shared_(shared) {}

  void convert(const FloatNode& use) {
    Node changed = *use.node;
    if (use.only_moves && !gains(use)) return;
    for (const std::size_t index : use.inputs) {
      changed.inputs[index] = twin_of(changed.inputs[index]);
    }
    const std::vector<std::string> names = changed.outputs;
    for (const std::size_t index : use.outputs) {
      changed.outputs[index] = twins_[names[index]] = editor_.unique_name(names[index] + "/fp16");
      computed_.insert(names[index]);
      // The type of an optional output may not follow from the inputs.
      if (index > 0 && find_named(editor_.graph().values, names[index]) != nullptr) {
        editor_.graph().values.push_back(
            {{.name = changed.outputs[index], .type = DataType::float16}});
      }
    }
    editor_.replace(*use.node, std::move(changed));
    for (const std::size_t index : use.outputs) {
      Node back = cast_node(twins_[names[index]], DataType::float32);
      back.outputs = {names[index]};
      editor_.add(std::move(back));
    }
  }

  /// Whether the value is now computed in float16.
  [[nodiscard]] bool is_half(const std::string& value) const { return computed_.contains(value); }

  /// A value need not be cast back only to have its shape read, or to be tested for NaN.
  void measure_twins() {
    for (Node* node : editor_.nodes()) {
      if ((node->is_any({"Shape", "Size"}) && twins_.contains(node->input())) ||
          (node->is("IsNaN") && is_half(node->input()))) {
        editor_.set_input(*node, 0, twins_[node->input()]);
      }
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
    const std::string hint = value + "/fp16";
    const bool is_mask = masks_.needs_clamp(value);
    const std::optional<Tensor> constant = editor_.constant(value);
    if (!constant) {
      const std::string fitting = is_mask ? clamped_mask({editor_, hint}, value) : value;
      return twin = editor_.add(hint, cast_node(fitting, DataType::float16));
    }
    const float limit = is_mask ? kClampedMask : INFINITY;
    if (editor_.outer() == nullptr || !editor_.document().graph.initializers.contains(value)) {
      return twin = editor_.add_constant(hint, halved(*constant, limit));
    }
    std::string& shared = shared_.names[value];
    if (shared.empty()) {
      shared = editor_.unique_name(hint);
      shared_.tensors.emplace(shared, halved(*constant, limit));
    }
    return twin = shared;
  }

  Editor& editor_;
  const ScoreMasks& masks_;
  SharedTwins& shared_;
  std::map<std::string, std::string> twins_;
  Names computed_;
};

/// The values whose range decides whether the node can compute in float16.
std::vector<std::string> values_of(const Editor& editor, const FloatNode& use,
                                   const ScoreMasks& masks) {
  std::vector<std::string> names;
  const auto note = [&](const std::string& value) {
    if (!editor.constant(value)) std::ranges::move(masks.unmasked(value), back_inserter(names));
  };
  for (const std::size_t index : use.inputs) note(use.node->inputs[index]);
  for (const std::size_t index : use.outputs) {
    if (editor.is_needed(use.node->outputs[index])) note(use.node->outputs[index]);
  }
  return names;
}

/// Returns the results of the nodes that this adds.
Names shrink_streams(Editor& editor, const Json& parameters) {
  constexpr int kWithoutCalibration = 3;
  const Json& given = member(parameters, "residual_shift");
  if (!given.is_null() && (!given.is_number_integer() || given < 0 || given > kLargestShift)) {
    reject_json("`residual_shift` is not a whole number from 0 to 8");
  }
  Names added;
  for (const ResidualStream& stream : find_residual_streams(editor)) {
    const int guess = stream.gated && !parameters.contains("layers") ? kWithoutCalibration : 0;
    const int shift = given.is_null() ? guess : given.get<int>();
    if (shift == 0) continue;
    for (std::string& name : shrink(editor, stream, shift)) added.insert(std::move(name));
  }
  editor.tidy();
  return added;
}

/// Chooses `residual_shift`, and gives the streams' values the sizes that they will then have.
int choose_shift(const Names& in_streams, std::map<std::string, Magnitude>& sizes) {
  // Older CUDA kernels keep a norm's mean square in float16, so a stream needs more room.
  constexpr float kLargestResidual = 4096;
  float largest = 0;
  for (const auto& [name, size] : sizes) {
    if (in_streams.contains(name)) largest = std::max(largest, size.largest);
  }
  int shift = 0;
  while (shift < kLargestShift && std::ldexp(largest, -shift) > kLargestResidual) ++shift;
  for (auto& [name, size] : sizes) {
    if (!in_streams.contains(name)) continue;
    size.largest = std::ldexp(size.largest, -shift);
    size.squares = std::ldexp(size.squares, -2 * shift);
  }
  return shift;
}

}  // namespace

void fp16(Document& document, const Json& parameters) {
  const Json& layers = member(parameters, "layers");
  if (!layers.is_null() && !layers.is_object()) reject_json("`layers` is not an object");
  Misfits misfits;
  SharedTwins shared;
  edit(document, [&](Editor& editor) {
    const bool is_main = editor.outer() == nullptr;
    const Names added = is_main ? shrink_streams(editor, parameters) : Names();
    std::vector<FloatNode> nodes = find_float_nodes(editor);
    drop_misfits(editor, nodes, misfits);
    Converter converter(editor, misfits.masks, shared);
    for (const FloatNode& use : nodes) {
      const std::string& name = use.node->output();
      if (!is_main || layers.is_null() || layers.contains(name) ||
          (added.contains(name) && converter.is_half(use.node->input()))) {
        converter.convert(use);
      }
    }
    converter.measure_twins();
  });
  for (auto& [name, tensor] : shared.tensors) {
    document.graph.initializers[name] = {std::move(tensor)};
  }
}

Calibration calibrate_fp16(const Document& document, const Observe& observe,
                           const CalibrationOptions& /*options*/) {
  std::map<std::string, std::vector<std::string>> touched;  // By each layer.
  Names moves;
  Names in_streams;
  std::map<std::string, Magnitude> sizes;
  Document copy = document;
  edit_main(copy, [&](Editor& editor) {
    for (ResidualStream& stream : find_residual_streams(editor)) in_streams.merge(stream.values);
    Misfits misfits;
    std::vector<FloatNode> nodes = find_float_nodes(editor);
    drop_misfits(editor, nodes, misfits);
    for (const FloatNode& use : nodes) {
      if (use.only_moves) moves.insert(use.node->output());
      touched[use.node->output()] = values_of(editor, use, misfits.masks);
      for (const std::string& name : touched[use.node->output()]) sizes.try_emplace(name);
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
  if (const int shift = choose_shift(in_streams, sizes); shift > 0) {
    result.parameters["residual_shift"] = shift;
  }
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
