// Runs the body of an encoder on `[1, tokens, width]`: the texts end to end, with no padding.

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "graph/gpu/gpu.h"
#include "graph/gpu/projections.h"
#include "graph/gpu/steps.h"
#include "graph/kernels/kernels.h"
#include "graph/kernels/masks.h"
#include "graph/ops/operator.h"
#include "graph/passes/attention_match.h"
#include "graph/precision/score_masks.h"

namespace ortune {
namespace {

bool is_padded_attention(const Node& node) {
  return node.is("Attention", kMicrosoft) || node.is("MultiHeadAttention", kMicrosoft);
}

/// The value before any nodes that only change its type, clamp it or repeat it.
std::string before_casts(const Editor& editor, std::string value) {
  while (const Node* node = editor.producer(value)) {
    if (!node->is_any({"Cast", "Clip", "Expand"})) break;
    value = node->input();
  }
  return value;
}

/// Whether the elements of `mask`, and not just its shape, have a bearing on the value.
bool reads_mask(const Editor& editor, const std::string& value, const std::string& mask) {
  std::set<std::string> seen{value};
  for (std::vector open{value}; !open.empty();) {
    const Node* node = editor.producer(open.back());
    open.pop_back();
    if (node == nullptr || node->is("Shape")) continue;
    std::ranges::copy_if(node->inputs, std::back_inserter(open),
                         [&](const std::string& each) { return seen.insert(each).second; });
  }
  return seen.contains(mask);
}

/// Where the tokens are, computed from the mask. ONNX Runtime's RemovePadding would give the same,
/// but it lists them with a single thread of the GPU. Each NonZero waits for the device.
class TokenPlaces : NodeBuilder {
 public:
  TokenPlaces(Editor& scope, const std::string& mask) : NodeBuilder{scope, mask + "/packing"} {
    const std::string kept = add(cast_node(mask, DataType::boolean));
    std::tie(indices, offsets) = listed(kept);
    const std::string ends = add("CumSum", {lengths_of(*this, mask), integer(0)});
    starts = joined({constant(tensor_of(std::vector<std::int32_t>{0})), ends});

    const std::string sizes = add("Shape", {mask});
    length = add("Gather", {sizes, list({1})});
    const std::string eight = list({8});
    spare = add(
        "Sub", {add("Mul", {add("Div", {add("Add", {length, list({7})}), eight}), eight}), length});
    const std::string longer =
        add("Pad", {add(cast_node(mask, DataType::float32)), joined({list({0, 0, 0}), spare})});
    aligned_offsets = listed(add(cast_node(longer, DataType::boolean))).second;
  }

  std::string indices;  ///< `[1, tokens]`, into the padded texts laid end to end.
  std::string offsets;  ///< `[texts, length]`: those, and then the padding's.
  std::string starts;   ///< `[texts + 1]`.
  std::string length;
  /// The memory-efficient kernel takes a bias only if the length is a multiple of 8. This is what
  /// the length lacks, and the offsets for the longer one.
  std::string spare;
  std::string aligned_offsets;

 private:
  std::string integer(std::int64_t value) { return constant(scalar_of(value)); }
  std::string joined(std::vector<std::string> parts, std::int64_t axis = 0) {
    return add("Concat", std::move(parts), {{"axis", axis}});
  }

  std::pair<std::string, std::string> listed(const std::string& kept) {
    const std::string flat = add("Reshape", {kept, list({-1})});
    const std::string tokens = add("NonZero", {flat});
    const std::string all = joined({tokens, add("NonZero", {add("Not", {flat})})}, 1);
    return {tokens, add("Reshape", {add(cast_node(all, DataType::int32)), add("Shape", {kept})})};
  }
};

class CudaPacker {
 public:
  CudaPacker(const Matcher& match, const std::string& mask, const Evaluator& evaluate,
             FusionReport& report)
      : match_(match),
        editor_(match.editor),
        mask_(mask),
        evaluate_(evaluate),
        report_(report),
        places_(match.editor, mask),
        layers_left_(std::ranges::count_if(editor_.graph().nodes, is_padded_attention)) {}

  /// Why the layer needs its padding; null if it does not.
  [[nodiscard]] const char* obstacle(const Node& node) const {
    if (node.integer("unidirectional", 0) != 0) {
      return "attention is causal, which PackedMultiHeadAttention cannot be";
    }
    const bool projects = node.is("Attention", kMicrosoft);
    if (!is_tokens(node.input()) || node.outputs.size() != 1 || !node.input("past").empty() ||
        (projects
             ? !editor_.constant(node.input("weights")) || !editor_.constant(node.input("bias")) ||
                   node.attributes.contains("qkv_hidden_sizes") || node.integer("do_rotary", 0) != 0
             : !is_tokens(node.input("key")) || !is_tokens(node.input("value")))) {
      return "an attention layer has a cache, or is not over the tokens of the texts";
    }
    const std::string& hider = node.input(node.input("mask").empty() ? "attention_bias" : "mask");
    return !reads_mask(editor_, hider, mask_)
               ? "an attention layer does not use the mask, so padding must be computed"
               : nullptr;
  }

  void pack(Node& node) {
    if (is_padded_attention(node)) {
      give(node, attention(node));
      ++report_.matched;
      --layers_left_;
      return;
    }
    const ops::Positions inputs = token_inputs(node);
    const auto known = std::ranges::count_if(
        inputs, [&](std::size_t i) { return packed_.contains(node.input(i)); });
    // The embeddings stay as they are, up to the first GEMM, and so does a pooling with the mask.
    const bool gains =
        layers_left_ > 0 ? known > 0 || node.is("MatMul") : known == std::ssize(inputs);
    if (inputs.empty() || !gains) return;
    Node changed = node;
    for (const std::size_t i : inputs) changed.inputs[i] = packed(node.input(i));
    if (node.is("RotaryEmbedding", kMicrosoft)) pack_tables(changed);
    give(node, std::move(changed));
  }

 private:
  /// The sizes of one token, if the value is `[texts, length, ...]` of floats; else empty.
  [[nodiscard]] Ints token_shape(const std::string& value) const {
    const Fact& fact = match_.facts[value];
    const Sizes shape = fact.shape.value_or(Sizes());
    if ((fact.type != DataType::float32 && fact.type != DataType::float16) || shape.size() < 3 ||
        match_.facts[mask_].shape != Sizes{shape[0], shape[1]}) {
      return {};
    }
    Ints sizes;
    for (const Size& size : std::span(shape).subspan(2)) {
      if (!size.is_known() || size.is(0)) return {};
      sizes.push_back(size.factor);
    }
    return sizes;
  }
  [[nodiscard]] bool is_tokens(const std::string& value) const {
    return token_shape(value).size() == 1;
  }

  /// Whether the node takes tokens in its first input alone, and works on each by itself.
  [[nodiscard]] bool maps_tokens(const Node& node) const {
    if (node.is("MatMul")) return match_.facts[node.input("weights")].rank() == 2;
    if (node.is("RotaryEmbedding", kMicrosoft)) return is_tokens(node.input());
    if (node.is("Split")) return match_.is_last_axis(node.integer("axis", 0), node.input());
    const Ints shape = match_.facts[node.input(1)].numbers().value_or(Ints());
    if (node.is("Reshape")) return shape.size() > 2 && shape[0] == 0 && shape[1] == 0;
    return node.is("Expand") && !shape.empty() && shape.size() <= token_shape(node.input()).size();
  }

  /// The inputs that hold tokens, if the node works on each token by itself.
  [[nodiscard]] ops::Positions token_inputs(const Node& node) const {
    if (std::ranges::any_of(node.outputs, [&](const std::string& each) {
          return !each.empty() && token_shape(each).empty();
        })) {
      return {};
    }
    if (maps_tokens(node) && !token_shape(node.input()).empty()) return {0};
    const bool normalises = (is_norm_operator(node) || is_skip_norm(node)) &&
                            match_.is_last_axis(node.integer("axis", -1), node.input());
    if (!ops::of(node).is(ops::kElementwise) && !normalises) return {};
    ops::Positions inputs;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const std::int64_t rank = match_.facts[node.input(i)].rank();
      if (token_shape(node.input(i)).size() == token_shape(node.output()).size()) {
        inputs.push_back(i);
      } else if (!node.input(i).empty() && rank != 0 && rank != 1) {
        return {};
      }
    }
    return inputs;
  }

  /// A Reshape to `sizes`, after these axes.
  static Node reshaping(const NodeBuilder& make, const std::string& value, Ints axes,
                        const Ints& sizes) {
    axes.insert(axes.end(), sizes.begin(), sizes.end());
    return {.op = "Reshape", .inputs = {value, make.list(axes)}};
  }
  /// `[tokens, width]` of what is packed or padded.
  static std::string rows(const NodeBuilder& make, const std::string& value, std::int64_t width) {
    return make.add(reshaping(make, value, {-1}, {width}));
  }

  const std::string& packed(const std::string& value) {
    std::string& name = packed_[value];
    if (!name.empty()) return name;
    if (const Node* source = editor_.producer(value); source != nullptr && report_.matched > 1) {
      MatchResult::miss("the tokens are padded again for a " + source->op + " node")
          .add_to(report_, value);
    }
    const NodeBuilder make{editor_, value + "/packed"};
    const std::string all = make.add(reshaping(make, value, {-1}, token_shape(value)));
    return name = make.add("Gather", {all, places_.indices});
  }

  /// Puts `with` in the place of `node`. The padded results remain, for as long as they are read.
  void give(Node& node, Node with) {
    const std::vector<std::string> outputs = node.outputs;
    with.outputs = outputs;
    for (std::string& output : with.outputs) {
      if (output.empty()) continue;
      const std::string name = editor_.unique_name(output + "/packed");
      packed_[output] = name;
      output = name;
    }
    editor_.replace(node, std::move(with));
    for (const std::string& output : outputs) {
      if (output.empty()) continue;
      const NodeBuilder make{editor_, output};
      const Ints sizes = token_shape(output);
      const auto width =
          std::reduce(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
      Node last{.op = "RestorePadding",
                .domain = kMicrosoft,
                .inputs = {rows(make, packed_.at(output), width), places_.offsets}};
      if (sizes.size() > 1) last = reshaping(make, make.add(std::move(last)), {0, 0}, sizes);
      last.outputs = {output};
      editor_.add(std::move(last));
    }
  }

  /// Gives the rotation tables with a row for each token.
  void pack_tables(Node& rotation) {
    const std::string positions = rotation.input("positions");
    const NodeBuilder make{editor_, positions + "/packed"};
    std::string& picked = shared_[{positions, ""}];
    if (picked.empty()) {
      const std::string flat = make.add("Reshape", {positions, make.list({-1})});
      const std::string indices = make.add("Reshape", {places_.indices, make.list({-1})});
      picked = match_.facts[positions].rank() == 2
                   ? make.add("Gather", {flat, indices})
                   : make.add("Add", {make.add("Mod", {indices, places_.length}), flat});
    }
    for (const char* name : {"cosines", "sines"}) {
      std::string& table = shared_[{positions, rotation.input(name)}];
      if (table.empty()) table = make.add("Gather", {rotation.input(name), picked});
      rotation.inputs[rotation.position(name)] = table;
    }
    rotation.inputs[rotation.position("positions")] = make.list({0});
  }

  /// Without the term for the padding, if it has one, so that all texts share it.
  const std::string& aligned_bias(const std::string& bias, DataType type) {
    std::string& made = shared_[{bias, ""}];
    if (!made.empty()) return made;
    const NodeBuilder make{editor_, bias + "/packed"};
    const auto joined = [&](std::vector<std::string> parts) {
      return make.add("Concat", std::move(parts), {{"axis", std::int64_t{0}}});
    };
    std::string rest = bias;
    const Node* sum = editor_.producer(before_casts(editor_, bias), "Add");
    for (std::size_t i = 0; sum != nullptr && i < 2 && rest == bias; ++i) {
      const auto kind = mask_kind(match_, before_casts(editor_, sum->input(i)), mask_, evaluate_);
      if (!kind || kind->back != 0 || kind->ahead != 0 || !kind->slopes.empty()) continue;
      const std::string other = make.add(cast_node(sum->input(1 - i), DataType::float32));
      rest = make.add("Expand", {make.add(cast_node(clamped_mask(make, other), type)),
                                 joined({make.list({1, 1}), places_.length, places_.length})});
    }
    return made = make.add(
               "Pad",
               {rest, joined({make.list({0, 0, 0, 0, 0, 0}), places_.spare, places_.spare})});
  }

  /// Separate queries, keys and values get the flash kernel at any length, and need no copy.
  std::vector<std::string> attention_operands(const NodeBuilder& make, const Node& node) {
    std::vector<std::string> operands;
    if (!node.is("Attention", kMicrosoft)) {
      for (const char* name : {"query", "key", "value"}) {
        const std::string& value = node.input(name);
        operands.push_back(rows(make, packed(value), match_.facts[value].width()));
      }
      operands.push_back(node.input("bias"));
      return operands;
    }
    const Tensor weights = editor_.constant(node.input("weights")).value_or(Tensor());
    const Tensor biases = editor_.constant(node.input("bias")).value_or(Tensor());
    const std::int64_t width = weights.shape().back() / 3;
    for (std::int64_t part = 0; part < 3; ++part) {
      const Ints columns = column_range(part * width, width);
      std::string& matrix = shared_[{node.input("weights"), std::to_string(part)}];
      if (matrix.empty()) matrix = make.constant(columns_of(weights, columns));
      std::string value = make.add("MatMul", {packed(node.input()), matrix});
      const Tensor bias = columns_of(biases, columns);
      if (std::ranges::count(bias.to_doubles(), 0) != width) {
        value = make.add("Add", {value, make.constant(bias)});
      }
      operands.push_back(rows(make, value, width));
    }
    operands.emplace_back();
    return operands;
  }

  Node attention(const Node& node) {
    const NodeBuilder make{editor_, node.output() + "/packed"};
    Node changed{.op = "PackedMultiHeadAttention",
                 .domain = kMicrosoft,
                 .inputs = attention_operands(make, node)};
    for (const char* name : {"num_heads", "scale"}) {
      if (node.attributes.contains(name)) changed.attributes[name] = node.attributes.at(name);
    }
    const std::string& bias = node.input("attention_bias");
    changed.inputs.push_back(bias.empty() ? places_.offsets : places_.aligned_offsets);
    changed.inputs.push_back(places_.starts);
    const Fact& result = match_.facts[node.output()];
    if (!bias.empty()) changed.inputs.push_back(aligned_bias(bias, result.type));
    return {.op = "Reshape",
            .inputs = {make.add(std::move(changed)), make.list({1, -1, result.width()})}};
  }

  const Matcher& match_;
  Editor& editor_;
  const std::string& mask_;
  const Evaluator& evaluate_;
  FusionReport& report_;
  TokenPlaces places_;
  std::ptrdiff_t layers_left_;
  std::map<std::string, std::string> packed_;
  /// What layers share, by the values that it is made from.
  std::map<std::pair<std::string, std::string>, std::string> shared_;
};

/// Returns the reason if nothing is packed.
const char* pack_scope(Editor& editor, const std::string& mask, const Evaluator& evaluate,
                       FusionReport& report) {
  constexpr std::int64_t kLeastOpset = 11;  // For CumSum.
  const Matcher match(editor, Premise::texts);
  const std::vector<Node*> nodes = editor.nodes();
  if (editor.document().opset() < kLeastOpset || match.facts[mask].rank() != 2) {
    return "the mask is not `[texts, length]`, or the opset is under 11";
  }
  CudaPacker packer(match, mask, evaluate, report);
  bool has_attention = false;
  for (const Node* node : nodes) {
    if (node->is("Softmax") && weighs_values(editor, *node)) {
      return "an attention layer is not fused";
    }
    if (!is_padded_attention(*node)) continue;
    if (const char* reason = packer.obstacle(*node)) return reason;
    has_attention = true;
  }
  if (!has_attention) return "no attention layer was fused, so padding is computed too";
  for (Node* node : nodes) packer.pack(*node);
  return nullptr;
}

}  // namespace

std::vector<FusionReport> pack_for_cuda(Document& document, const Json& parameters,
                                        const Evaluator& evaluate) {
  if (!parameters.contains("mask") || parameters.contains("reads_padding")) return {};
  const std::string mask = parameters.at("mask");
  FusionReport report{.pattern = "packing"};
  edit_main(document, [&](Editor& editor) {
    if (const char* reason = pack_scope(editor, mask, evaluate, report)) {
      MatchResult::miss(reason).add_to(report, mask);
    }
  });
  return {report};
}

}  // namespace ortune
