#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ortune {
namespace {

/// EmbedLayerNormalization also counts each text's tokens. Counting them apart frees the attention
/// mask from the words.
std::string own_mask(const NodeBuilder& make, const std::string& mask) {
  const Node* embedding = make.editor.producer(mask);
  if (embedding == nullptr || !embedding->is("EmbedLayerNormalization", kMicrosoft) ||
      embedding->input("mask").empty()) {
    return mask;
  }
  const std::string ones =
      make.add("Equal", {embedding->input("mask"), make.constant(scalar_of<std::int32_t>(1))});
  const std::string counts = make.along("ReduceSum", make.add(cast_node(ones, DataType::int32)), 1);
  return make.along("Squeeze", counts, 1);
}

void split_at(Matcher& match, Node& node, std::map<std::string, std::string>& masks) {
  if (!node.is("Attention", kMicrosoft)) return;
  Editor& editor = match.editor;
  const auto weights = editor.constant(node.input("weights"), DataType::float32, 2);
  const auto* sizes = node.find<Ints>("qkv_hidden_sizes");
  const Node* source = editor.producer(node.input("mask"));
  const std::int64_t mask_rank = match.facts[node.input("mask")].rank();
  const bool known_mask =
      node.input("mask").empty() || mask_rank == 2 ||
      (source != nullptr && (source->op == "EmbedLayerNormalization" || source->is("ReduceSum")));
  if (!weights || !known_mask || !node.input("past").empty() || editor.is_needed(node.output(1)) ||
      node.integer("do_rotary", 0) != 0 || weights->shape()[1] % 3 != 0 ||
      (sizes != nullptr && *sizes != Ints(3, weights->shape()[1] / 3))) {
    return;
  }
  const NodeBuilder make{editor, node.output()};
  std::string joined = make.add("MatMul", {node.input(), node.input("weights")});
  if (!node.input("bias").empty()) joined = make.add("Add", {joined, node.input("bias")});
  Node split{.op = "Split", .inputs = {joined}, .attributes = {{"axis", std::int64_t{2}}}};
  constexpr std::int64_t kNeedsCount = 18;
  if (editor.document().opset() >= kNeedsCount) split.attributes["num_outputs"] = std::int64_t{3};
  for (const char* part : {"/queries", "/keys", "/values"}) {
    split.outputs.push_back(editor.unique_name(node.output() + part));
  }
  Node attention{.op = "MultiHeadAttention",
                 .domain = kMicrosoft,
                 .inputs = split.outputs,
                 .outputs = {node.output()}};
  std::string& mask = masks[node.input("mask")];
  if (mask.empty()) mask = own_mask(make, node.input("mask"));
  attention.inputs.insert(attention.inputs.end(), {"", mask, node.input("attention_bias")});
  for (const char* name : {"mask_filter_value", "num_heads", "scale", "unidirectional"}) {
    if (node.attributes.contains(name)) attention.attributes[name] = node.attributes.at(name);
  }
  editor.add(std::move(split));
  editor.replace(node, std::move(attention));
}

}  // namespace

void split_attention(Document& document) {
  constexpr std::int64_t kEqualsIntegers = 11;
  if (document.opset() < kEqualsIntegers) return;
  edit(document, [](Editor& editor) {
    Matcher match(editor);
    std::map<std::string, std::string> masks;
    for (Node* node : editor.nodes()) split_at(match, *node, masks);
  });
}

}  // namespace ortune
