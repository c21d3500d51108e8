#include <map>

#include "graph/passes/attention_match.h"
#include "graph/passes/passes.h"

namespace ortune {
namespace {

class Fuser {
 public:
  explicit Fuser(Editor& editor) : editor_(editor), match_(editor) {}

  void fuse_at(const Node& softmax) {
    const auto found = match_attention(match_, softmax);
    if (!found) return;
    hint_ = softmax.output();
    std::vector inputs{merged(found->queries), merged(found->keys), merged(found->values)};
    if (!found->maskings.empty()) inputs.insert(inputs.end(), {"", "", bias_of(*found)});
    std::string context = editor_.add(
        hint_ + "/attention", {.op = "MultiHeadAttention",
                               .domain = kMicrosoft,
                               .inputs = inputs,
                               .attributes = {{"num_heads", found->queries.heads.factor},
                                              {"scale", static_cast<float>(found->scale)}}});
    if (found->zeroes_nan) {
      context = add("Where", {add("IsNaN", {context}), constant(scalar_of(0.0F)), context});
    }
    const Ints split{0, 0, found->values.heads.factor, found->values.width.factor};
    editor_.replace(*found->last,
                    {.op = "Reshape", .inputs = {context, constant(tensor_of(split))}});
  }

 private:
  std::string add(const std::string& op, std::vector<std::string> inputs,
                  Attributes attributes = {}) {
    return editor_.add(
        hint_ + "/" + op,
        {.op = op, .inputs = std::move(inputs), .attributes = std::move(attributes)});
  }

  std::string constant(Tensor tensor) {
    return editor_.add_constant(hint_ + "/constant", std::move(tensor));
  }

  std::string merged(const Heads& heads) {
    if (match_.facts[heads.value].rank() == 3) return heads.value;
    const Ints shape{0, 0, heads.heads.factor * heads.width.factor};
    return add("Reshape", {heads.value, constant(tensor_of(shape))});
  }

  /// As a list of one number.
  std::string length_of(const Heads& heads) {
    if (heads.length.is_known()) return constant(tensor_of(Ints{heads.length.factor}));
    const Facts::Axis& origin = match_.facts.origin(heads.length);
    return add("Gather", {add("Shape", {origin.value}), constant(tensor_of(Ints{origin.index}))});
  }

  /// What the maskings make of a score of zero, as [batch or 1, heads or 1, queries, keys]. This
  /// holds for any mask, which the operator's own kinds of mask do not. Layers share it.
  const std::string& bias_of(const Attention& attention) {
    std::string& bias =
        biases_[{attention.maskings, attention.queries.length, attention.keys.length}];
    if (!bias.empty()) return bias;
    for (const auto& [kind, mask, fill] : attention.maskings) {
      if (kind == Masking::Kind::add) {
        bias = bias.empty() ? mask : add("Add", {bias, mask});
        continue;
      }
      if (bias.empty()) bias = constant(scalar_of(0.0F));
      bias = add("Where", kind == Masking::Kind::fill_where ? std::vector{mask, fill, bias}
                                                            : std::vector{mask, bias, fill});
    }
    const std::string shape = add(
        "Concat",
        {constant(tensor_of(Ints{1, 1})), length_of(attention.queries), length_of(attention.keys)},
        {{"axis", std::int64_t{0}}});
    return bias = add("Expand", {bias, shape});
  }

  Editor& editor_;
  Matcher match_;
  std::string hint_;
  std::map<std::tuple<std::vector<Masking>, Size, Size>, std::string> biases_;
};

}  // namespace

void fuse_attention(Document& document) {
  constexpr std::int64_t kLeastOpset = 9;  // For Expand and Where.
  if (document.opset() < kLeastOpset) return;
  edit(document, [](Editor& editor) {
    Fuser fuser(editor);
    for (const Node* node : editor.nodes()) fuser.fuse_at(*node);
  });
}

}  // namespace ortune
