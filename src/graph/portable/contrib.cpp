// The operators that ONNX Runtime's optimisers leave in a model, in standard ones.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "graph/kernels/kernels.h"
#include "graph/passes/passes.h"
#include "graph/portable/spelling.h"
#include "graph/portable/steps.h"

namespace ortune {
namespace {

/// `x * 0.5 * (1 + gate)`, in the order that PyTorch exports it.
std::string half_gated(const Spelling& make, const std::string& gate) {
  return make.times(make.add("Mul", {make.node.input(), make.add("Add", {gate, make.number(1)})}),
                    0.5);
}

std::string spell_gelu(const Spelling& make) {
  const std::string scaled = make.add("Div", {make.node.input(), make.number(std::numbers::sqrt2)});
  return half_gated(make, make.add("Erf", {scaled}));
}

std::string spell_fast_gelu(const Spelling& make) {
  const std::string& x = make.node.input();
  const std::string cube = make.add("Mul", {x, make.add("Mul", {x, x})});
  const std::string sum = make.add("Add", {x, make.times(cube, 0.044715)});
  return half_gated(make, make.add("Tanh", {make.times(sum, std::sqrt(2 / std::numbers::pi))}));
}

std::string spell_quick_gelu(const Spelling& make) {
  const std::string& x = make.node.input();
  return make.add("Mul",
                  {x, make.add("Sigmoid", {make.times(x, make.node.real("alpha", 1.702F))})});
}

std::string spell_fused_matmul(const Spelling& make) {
  const Node& node = make.node;
  if (node.integer("transBatchA", 0) != 0 || node.integer("transBatchB", 0) != 0) return {};
  std::vector<std::string> operands = node.inputs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (node.integer(i == 0 ? "transA" : "transB", 0) == 0) continue;
    const std::int64_t rank = make.match.facts[operands[i]].rank();
    if (rank < 2) return {};
    operands[i] = make.transposed(operands[i], rank);
  }
  return make.times(make.add("MatMul", operands), node.real("alpha", 1));
}

/// FusedConv and FusedGemm.
std::string spell_activated(const Spelling& make) {
  const Node& node = make.node;
  const bool convolves = node.op == "FusedConv";
  Node layer{
      .op = convolves ? "Conv" : "Gemm", .inputs = node.inputs, .attributes = node.attributes};
  layer.inputs.resize(node.input(2).empty() ? 2 : 3);
  std::erase_if(layer.attributes,
                [](const auto& each) { return each.first.starts_with("activation"); });
  std::string value = make.add(std::move(layer));
  if (!node.input(3).empty()) value = make.add("Add", {value, node.input(3)});

  Node activation{.op = node.text("activation", "Identity"), .inputs = {value}};
  if (!activation.is_any(
          {"Identity", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "Clip"})) {
    return {};
  }
  const auto* listed = node.find<std::vector<float>>("activation_params");
  for (std::size_t i = 0; const std::string name : {"alpha", "beta"}) {
    const float* number = listed != nullptr && i < listed->size()
                              ? &(*listed)[i++]
                              : node.find<float>("activation_" + name);
    if (number == nullptr) continue;
    if (activation.is("Clip")) {
      activation.inputs.push_back(make.number(*number));
    } else {
      activation.attributes[name] = *number;
    }
  }
  return make.add(std::move(activation));
}

std::string spell_embedding(const Spelling& make) {
  const Node& node = make.node;
  const std::string& ids = node.input("word_ids");
  if (make.editor.is_needed(node.output(1)) && node.input("mask").empty()) return {};
  const std::string& given = node.input("position_ids");
  std::string sum = make.add(
      "Add", {make.add("Gather", {node.input("words"), ids}),
              make.add("Gather",
                       {node.input("positions"), given.empty() ? make.positions(ids, 1) : given})});
  if (!node.input("type_ids").empty()) {
    sum = make.add("Add", {sum, make.add("Gather", {node.input("types"), node.input("type_ids")})});
  }
  if (make.editor.is_needed(node.output(1))) {
    make.also(1, make.along("Squeeze", make.along("ReduceSum", node.input("mask"), 1), 1));
  }
  if (make.editor.is_needed(node.output(2))) make.also(2, sum);
  return make.add("LayerNormalization", {sum, node.input("scale"), node.input("shift")},
                  {{"epsilon", node.real("epsilon", 1e-12F)}});
}

/// MultiHeadAttention's mask as a bias `[batch, 1, 1, keys]`; empty for a form that is not known.
std::string bias_of_key_mask(const Spelling& make) {
  const Node& node = make.node;
  std::string mask = node.input("mask");
  const std::int64_t rank = make.match.facts[mask].rank();
  const Node* source = make.editor.producer(mask);
  // A list may hold more than each text's length, unless it is a sum over the text.
  if (rank == 1 && source != nullptr && source->is_any({"ReduceSum", "Squeeze"})) {
    mask = make.add("Less", {make.positions(node.input("key"), 1),
                             make.along("Unsqueeze", make.cast(mask, DataType::int64), 1)});
  } else if (rank != 2) {
    return {};
  }
  const std::string kept = make.cast(make.cast(mask, DataType::boolean), make.type);
  const std::string bias =
      make.times(make.add("Sub", {make.number(1), kept}), node.real("mask_filter_value", -10000));
  return make.add("Unsqueeze", {bias, make.list({1, 2})});
}

std::string spell_multi_head(const Spelling& make) {
  const Node& node = make.node;
  const Facts& facts = make.match.facts;
  const std::int64_t heads = node.integer("num_heads", 0);
  if (heads <= 0 || !node.input("past").empty() || node.integer("unidirectional", 0) != 0 ||
      std::any_of(node.outputs.begin() + 1, node.outputs.end(),
                  [&](const std::string& name) { return make.editor.is_needed(name); })) {
    return {};
  }
  std::array<std::string, 3> operands;  // Queries, keys and values.
  std::int64_t offset = 0;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    std::string value = node.input(i);
    const std::int64_t width = facts[value].width();
    if (facts[value].rank() != 3 || width == 0) return {};
    if (const std::string& bias = node.input("bias"); !bias.empty()) {
      value = make.add(
          "Add",
          {value, make.add("Slice", {bias, make.list({offset}), make.list({offset + width})})});
    }
    offset += width;
    operands[i] = make.add("Transpose",
                           {make.add("Reshape", {value, make.list({0, 0, heads, width / heads})})},
                           {{"perm", i == 1 ? Ints{0, 2, 3, 1} : Ints{0, 2, 1, 3}}});
  }
  const double usual =
      std::sqrt(static_cast<double>(heads) / static_cast<double>(facts[node.input()].width()));
  const double scale = node.real("scale", 0);
  std::string scores =
      make.add("MatMul", {make.times(operands[0], scale == 0 ? usual : scale), operands[1]});
  std::string bias = node.input("attention_bias");
  if (!node.input("mask").empty()) {
    const std::string own = bias_of_key_mask(make);
    if (own.empty()) return {};
    bias = bias.empty() ? own : make.add("Add", {bias, own});
  }
  if (!bias.empty()) scores = make.add("Add", {scores, bias});
  const std::string mixed = make.add("MatMul", {make.add("Softmax", {scores}), operands[2]});
  return make.add("Reshape", {make.add("Transpose", {mixed}, {{"perm", Ints{0, 2, 1, 3}}}),
                              make.list({0, 0, facts[node.input("value")].width()})});
}

bool is_contrib(const Node& node) {
  return node.domain == kMicrosoft || node.is("SimplifiedLayerNormalization");
}

Speller contrib_speller(const Node& node) {
  constexpr auto kSpellers = std::to_array<std::pair<std::string_view, Speller>>({
      {"Gelu", spell_gelu},
      {"FastGelu", spell_fast_gelu},
      {"QuickGelu", spell_quick_gelu},
      {"FusedMatMul", spell_fused_matmul},
      {"FusedConv", spell_activated},
      {"FusedGemm", spell_activated},
      {"EmbedLayerNormalization", spell_embedding},
      {"MultiHeadAttention", spell_multi_head},
      {"SimplifiedLayerNormalization", spell_rms_norm},
  });
  for (const auto& [name, speller] : kSpellers) {
    if (is_contrib(node) && name == node.op) return speller;
  }
  return nullptr;
}

}  // namespace

FusionReport expand_contrib_operators(Document& document) {
  FusionReport report{.pattern = "standard_form"};
  split_attention(document);
  edit(document, unfuse_sums);
  until_settled(document, [&](Matcher& match) {
    const std::size_t before = report.matched;
    for (Node* node : match.editor.nodes()) {
      const Speller speller = contrib_speller(*node);
      if (speller != nullptr && respell(match, *node, speller)) ++report.matched;
    }
    return report.matched > before;
  });
  edit(document, [&](const Editor& editor) {
    try_each_node(editor, report, [](const Node& node) {
      return is_contrib(node) ? MatchResult::miss(
                                    fmt::format("no standard form is known for this `{}`", node.op))
                              : MatchResult();
    });
  });
  return report;
}

}  // namespace ortune
