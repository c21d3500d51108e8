// The conditions of onnxruntime/core/providers/coreml/builders, as of release 1.32. They hold from
// 1.28 on. Comments give the release that added a builder, where that is after 1.21. What is not
// known of a value's type or shape is taken to be acceptable.

#include "graph/portable/coreml_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "graph/passes/fold.h"

namespace ortune {
namespace {

/// One node, and the questions that the builders ask of it.
struct CoreMlNode {
  [[nodiscard]] const Fact& fact(std::size_t input = 0) const {
    return rules.match.facts[node.input(input)];
  }
  [[nodiscard]] bool may_have_rank(std::int64_t least, std::int64_t most) const {
    return fact().rank() < 0 || (fact().rank() >= least && fact().rank() <= most);
  }
  [[nodiscard]] bool is_fixed_from(std::size_t input) const {
    for (; input < node.inputs.size(); ++input) {
      if (!rules.is_fixed(node.input(input))) return false;
    }
    return true;
  }
  [[nodiscard]] bool has_all(std::string_view attribute, std::int64_t number) const {
    const auto* list = node.find<Ints>(attribute);
    return list == nullptr || std::ranges::count(*list, number) == std::ssize(*list);
  }
  [[nodiscard]] bool has_one_output() const {
    return std::ranges::count(node.outputs, "") + 1 == std::ssize(node.outputs);
  }

  const CoreMlRules& rules;
  const Node& node;
};

/// Completes "CoreML takes `Op` only"; null if the node is taken.
using CoreMlCondition = const char* (*)(const CoreMlNode&);

const char* with_fixed_operands(const CoreMlNode& at) {
  return at.is_fixed_from(1) ? nullptr : "with constants for all inputs but the first";
}

const char* with_one_type(const CoreMlNode& at) {
  const DataType other = at.fact(1).type;
  return other == DataType::undefined || at.fact().type == DataType::undefined ||
                 other == at.fact().type
             ? nullptr
             : "on inputs of one type";
}

const char* convolution_condition(const CoreMlNode& at) {
  constexpr std::int64_t kLargestTexture = 16384;
  if (!at.may_have_rank(3, 4)) return "in one or two dimensions";
  for (const std::string& name : {at.node.input(0), at.node.input(1), at.node.output()}) {
    if (std::ranges::any_of(
            at.rules.match.facts[name].shape.value_or(Sizes()),
            [](const Size& size) { return size.is_known() && size.factor > kLargestTexture; })) {
      return "with dimensions of at most 16384";
    }
  }
  return at.is_fixed_from(2) ? nullptr : "with a constant bias";
}

const char* transposed_convolution_condition(const CoreMlNode& at) {
  const auto* pads = at.node.find<Ints>("pads");
  if (at.node.text("auto_pad", "").starts_with("SAME") || !at.has_all("output_padding", 0) ||
      at.node.attributes.contains("output_shape") ||
      (pads != nullptr && !pads->empty() && !at.has_all("pads", pads->front()))) {
    return "with the same explicit padding on all sides";
  }
  return with_fixed_operands(at);
}

const char* pool_condition(const CoreMlNode& at) {
  if (!at.may_have_rank(4, 4)) return "in two dimensions";
  return at.has_all("dilations", 1) && at.node.integer("storage_order", 0) == 0 &&
                 at.has_one_output()
             ? nullptr
             : "without dilation or indices";
}

/// Whether a Gemm could have this as its C.
bool is_gemm_bias(const CoreMlRules& rules, const std::string& value) {
  const Sizes shape = rules.match.facts[value].shape.value_or(Sizes());
  return rules.is_fixed(value) && (shape.size() < 2 || shape[0].is(1));
}

const char* gemm_condition(const CoreMlNode& at) {
  const Node& node = at.node;
  if (node.integer("transA", 0) != 0 || node.real("alpha", 1) != 1 || node.real("beta", 1) != 1) {
    return "without `transA`, `alpha` or `beta`";
  }
  return at.rules.is_fixed(node.input(1)) && is_gemm_bias(at.rules, node.input(2))
             ? nullptr
             : "with constant weights, and one constant bias for all rows";
}

const char* matmul_condition(const CoreMlNode& at) {
  if ((at.fact(0).rank() == 1) != (at.fact(1).rank() == 1)) return "without a vector";
  // ONNX Runtime's optimiser makes a Gemm of two matrices and the Add that follows them.
  const Node* sum = at.rules.match.editor.sole_consumer(at.node.output());
  if (sum == nullptr || !sum->is("Add") || at.fact(0).rank() != 2 || at.fact(1).rank() != 2) {
    return nullptr;
  }
  return at.rules.is_fixed(at.node.input(1)) &&
                 is_gemm_bias(at.rules, other_input(*sum, at.node.output()))
             ? nullptr
             : "if the Gemm that it becomes has constant weights and bias";
}

const char* norm_condition(const CoreMlNode& at) {
  if (at.node.is("BatchNormalization") && !at.may_have_rank(4, 4)) return "on four axes";
  if (!at.has_one_output() || at.node.integer("stash_type", 1) != 1) return "as used for inference";
  return with_fixed_operands(at);
}

const char* gather_condition(const CoreMlNode& at) {
  // Before 1.27, it takes no scalar index at all.
  return at.fact(1).rank() == 0 && !at.may_have_rank(1, 4)
             ? "on four axes, if its index is a scalar"
             : nullptr;
}

const char* gather_nd_condition(const CoreMlNode& at) {
  return at.node.integer("batch_dims", 0) == 0 ? with_fixed_operands(at) : "without `batch_dims`";
}

const char* pad_condition(const CoreMlNode& at) {
  const std::string mode = at.node.text("mode", "constant");
  if (mode != "constant" && mode != "reflect") return "in the modes `constant` and `reflect`";
  const Ints pads = at.fact(1).numbers().value_or(Ints());
  const std::size_t rank = pads.size() / 2;
  for (std::size_t i = 0; i < 2 * rank; ++i) {
    if (pads[i] < 0) return "without negative padding";
    if (pads[i] > 0 && mode == "reflect" && (i % rank) + 2 < rank) {
      return "reflecting the last two axes";
    }
  }
  return with_fixed_operands(at);
}

const char* resize_condition(const CoreMlNode& at) {
  const Node& node = at.node;
  const std::string mode = node.text("mode", "nearest");
  const std::string origin = node.text("coordinate_transformation_mode", "half_pixel");
  const bool nearest =
      mode == "nearest" && origin == "asymmetric" && node.text("nearest_mode", "") == "floor";
  const bool linear =
      mode == "linear" &&
      (origin == "half_pixel" || origin == "pytorch_half_pixel" || origin == "align_corners" ||
       (origin == "asymmetric" && !node.input("sizes").empty()));
  if (!nearest && !linear) return "as PyTorch exports `nearest` and `bilinear`";
  if (node.integer("antialias", 0) != 0 || node.integer("exclude_outside", 0) != 0 ||
      node.text("keep_aspect_ratio_policy", "stretch") != "stretch" || !at.may_have_rank(3, 5)) {
    return "as a plain stretch of the last two axes";
  }
  return with_fixed_operands(at);
}

const char* prelu_condition(const CoreMlNode& at) {
  const Sizes slope = at.fact(1).shape.value_or(Sizes());
  return at.may_have_rank(3, 4) && slope.size() == 3 && slope[1].is(1) && slope[2].is(1)
             ? with_fixed_operands(at)
             : "with a slope for each channel of a picture";
}

const char* split_condition(const CoreMlNode& at) {
  // Before 1.27, an even split needs opset 18 or a list of sizes.
  return at.node.outputs.size() < 2 ? "with several outputs" : with_fixed_operands(at);
}

const char* arg_max_condition(const CoreMlNode& at) {
  return at.node.integer("select_last_index", 0) == 0 ? nullptr : "without `select_last_index`";
}

const char* grid_sample_condition(const CoreMlNode& at) {
  const bool differs =
      at.node.text("padding_mode", "") == "reflection" && at.node.integer("align_corners", 0) == 0;
  return at.may_have_rank(4, 4) && at.node.text("mode", "linear").ends_with("linear") && !differs
             ? nullptr
             : "bilinear, in two dimensions";
}

// CoreML has no int64. ONNX Runtime stands int32 in for it, but accepts int32 itself only in
// places.
enum CoreMlTypes : unsigned { kFloats = 1U, kInt64s = 2U, kInt32s = 4U, kBools = 8U };
constexpr unsigned kUsualTypes = kFloats | kInt64s;
constexpr unsigned kEveryType = kUsualTypes | kInt32s | kBools;

bool is_among(DataType type, unsigned types) {
  switch (type) {
    case DataType::undefined: return true;
    case DataType::float16:
    case DataType::float32: return (types & kFloats) != 0;
    case DataType::int64: return (types & kInt64s) != 0;
    case DataType::int32: return (types & kInt32s) != 0;
    case DataType::boolean: return (types & kBools) != 0;
    default: return false;
  }
}

const char* cast_condition(const CoreMlNode& at) {
  return is_among(at.rules.match.facts[at.node.output()].type, kEveryType)
             ? nullptr
             : "to float32, float16, int64, int32 or bool";
}

const char* where_condition(const CoreMlNode& at) {
  return is_among(at.fact(1).type, kFloats) ? nullptr : "to choose between floats";
}

struct CoreMlBuilder {
  std::string_view names;
  CoreMlCondition condition = nullptr;
  unsigned types = kUsualTypes;  ///< Of the first input.
};

// Flatten and LRN have builders only for the older format, NeuralNetwork.
constexpr auto kCoreMlBuilders = std::to_array<CoreMlBuilder>({
    {"Add Div Max Mul Sub Concat Transpose Softmax"},
    {"Erf Gelu LeakyRelu Reciprocal Relu Round Sigmoid Sqrt Tanh"},
    {"Elu Exp Softplus"},               // 1.24
    {"HardSigmoid", nullptr, kFloats},  // 1.26
    {"Ceil Cos Sin Identity"},          // 1.27
    {"Dropout"},                        // ONNX Runtime's optimiser removes it.
    {"Clip Reshape Slice Squeeze Unsqueeze", with_fixed_operands},
    {"ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum", with_fixed_operands},
    {"Pow", with_one_type},
    {"PRelu", prelu_condition},
    {"Conv", convolution_condition},
    {"ConvTranspose", transposed_convolution_condition},
    {"AveragePool GlobalAveragePool GlobalMaxPool MaxPool", pool_condition},
    {"Gemm", gemm_condition},
    {"MatMul", matmul_condition},
    {"BatchNormalization GroupNormalization InstanceNormalization LayerNormalization",
     norm_condition, kFloats},
    {"Gather", gather_condition},                   // 1.22; float16 and large tables by 1.24
    {"GatherND", gather_nd_condition, kEveryType},  // 1.27
    {"Pad", pad_condition, kFloats},                // 1.26
    {"Resize", resize_condition},
    {"Split", split_condition},
    {"ArgMax", arg_max_condition},
    {"DepthToSpace"},
    {"GridSample", grid_sample_condition},
    {"Cast", cast_condition, kEveryType},  // Of bool, and of the graph's inputs: 1.27
    {"Tile", nullptr, kEveryType},         // 1.27
    {"And", nullptr, kBools},              // 1.28
    {"Where", where_condition, kBools},    // 1.28
});

}  // namespace

CoreMlRules::CoreMlRules(const Matcher& of) : match(of) {
  for (const Node* node : match.editor.nodes()) {
    const auto fixed = [this](const std::string& value) { return is_fixed(value); };
    if (node->is_any({"Shape", "Size"}) || (is_pure(*node) && !ops::of(*node).is(ops::kQuantised) &&
                                            std::ranges::all_of(node->inputs, fixed))) {
      fixed_.insert(node->outputs.begin(), node->outputs.end());
    }
  }
}

std::string_view CoreMlRules::objection_to_shapes(const Node& node) const {
  constexpr std::int64_t kMostAxes = 5;
  std::vector<std::string> values = node.inputs;
  values.push_back(node.output());
  for (const std::string& name : values) {
    const Fact& fact = match.facts[name];
    if (fact.rank() > kMostAxes) return "CoreML takes no tensor of more than five axes";
    if (fact.shape && !node.is("Resize") && std::ranges::count(*fact.shape, Size{0}) > 0) {
      return "CoreML takes no empty tensor";
    }
  }
  return {};
}

std::string CoreMlRules::objection(const Node& node) const {
  const auto* const builder = std::ranges::find_if(kCoreMlBuilders, [&](const CoreMlBuilder& each) {
    return node.domain.empty() && ops::position_in(each.names, node.op);
  });
  if (builder == kCoreMlBuilders.end()) return fmt::format("CoreML has no `{}`", node.op);
  if (const auto shapes = objection_to_shapes(node); !shapes.empty()) return std::string(shapes);
  if (const DataType type = match.facts[node.input()].type; !is_among(type, builder->types)) {
    return fmt::format("CoreML has no `{}` for {}", node.op, to_string(type));
  }
  const char* condition =
      builder->condition != nullptr ? builder->condition({*this, node}) : nullptr;
  return condition == nullptr ? "" : fmt::format("CoreML takes `{}` only {}", node.op, condition);
}

bool CoreMlRules::is_trivial(const Node& node) {
  return node.is_any({"Cast", "Ceil", "Dropout", "Identity", "Reshape", "Squeeze", "Tile",
                      "Transpose", "Unsqueeze"});
}

}  // namespace ortune
