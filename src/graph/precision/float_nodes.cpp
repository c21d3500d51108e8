#include "graph/precision/float_nodes.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/strings.h"
#include "graph/shapes/facts.h"

namespace ortune {
namespace {

constexpr unsigned kAll = ~0U;

enum class Form { computes, moves };

/// Operators, and as bits, which of their inputs and outputs share one floating-point type.
struct Signature {
  std::string_view ops;
  unsigned inputs;
  Form form = Form::computes;
  unsigned outputs = 1;
  std::string_view domain;
};

// Powers, roots, sums and angles are left out: they make up normalisations and positions, which
// need more range or more digits than float16 has.
constexpr auto kSignatures = std::to_array<Signature>({
    {" Abs Add AveragePool BatchNormalization Ceil Clip Conv ConvTranspose Div Einsum Elu Erf Floor"
     " Gelu Gemm GlobalAveragePool GlobalMaxPool GroupNormalization HardSigmoid HardSwish"
     " InstanceNormalization LayerNormalization LeakyRelu LogSoftmax LRN MatMul Max MaxPool Min Mul"
     " Neg PRelu Relu Selu Sigmoid Softmax Softplus Sub Sum Tanh ",
     kAll},
    {" ReduceMax ReduceMin Resize ", 1},
    {" Concat ", kAll, Form::moves},
    {" DepthToSpace Expand Flatten Gather GatherElements GatherND Identity Reshape Slice"
     " SpaceToDepth Squeeze Tile Transpose Unsqueeze ",
     1, Form::moves},
    {" Split ", 1, Form::moves, kAll},
    {" Pad ", 0b101, Form::moves},
    {" Where ", 0b110, Form::moves},
    {" BiasGelu FastGelu FusedMatMul Gelu QuickGelu ", kAll, Form::computes, 1, kMicrosoft},
    {" SkipLayerNormalization ", kAll, Form::computes, 0b1001, kMicrosoft},
    {" Attention ", 0b110111, Form::computes, 0b11, kMicrosoft},
    {" MultiHeadAttention ", 0b11101111, Form::computes, 0b111, kMicrosoft},
    {" EmbedLayerNormalization ", 0b1111100, Form::computes, 0b101, kMicrosoft},
});

const Signature* signature_of(const Node& node) {
  const std::string word = " " + node.op + " ";
  for (const Signature& each : kSignatures) {
    if (each.domain == node.domain && contains(each.ops, word)) return &each;
  }
  return nullptr;
}

std::vector<std::size_t> positions(const std::vector<std::string>& names, unsigned bits) {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty() && (bits == kAll || (i < 32 && ((bits >> i) & 1U) != 0))) {
      found.push_back(i);
    }
  }
  return found;
}

bool needs_float32(const Editor& editor, const Node& node) {
  if (node.is("BatchNormalization")) return node.outputs.size() > 1;  // It is being trained.
  const Node* next = editor.sole_consumer(node.output());
  return next != nullptr && next->is("Sqrt");  // It gives a variance.
}

}  // namespace

std::vector<FloatNode> find_float_nodes(const Editor& editor) {
  const Facts facts(editor);
  std::set<std::string> floats;  // For operators that Facts does not know.
  std::vector<FloatNode> found;
  for (Node* node : editor.nodes()) {
    const Signature* signature = signature_of(*node);
    if (signature == nullptr) continue;
    FloatNode use{node, positions(node->inputs, signature->inputs),
                  positions(node->outputs, signature->outputs), signature->form == Form::moves};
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

}  // namespace ortune
