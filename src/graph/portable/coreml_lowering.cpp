// Operators that CoreML lacks, in those that it has. What these compute from shapes becomes
// constant when the dimensions are fixed, so one graph serves every bucket.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "graph/ops/operator.h"
#include "graph/portable/coreml_rules.h"
#include "graph/portable/spelling.h"
#include "graph/portable/steps.h"

namespace ortune {
namespace {

bool is_integer_or_flag(DataType type) {
  return type == DataType::int64 || type == DataType::int32 || type == DataType::boolean;
}

std::string lower_flatten(const Spelling& make) {
  const std::string& x = make.node.input();
  const std::int64_t axis = make.node.integer("axis", 1);
  const std::int64_t width = make.match.facts[make.node.output()].width();
  if (axis == 1) return make.add("Reshape", {x, make.list({0, width > 0 ? width : -1})});
  if (width > 0) return make.add("Reshape", {x, make.list({-1, width})});
  const std::string outer =
      make.add("Slice", {make.add("Shape", {x}), make.list({0}), make.list({axis})});
  return make.add("Reshape",
                  {x, make.add("Concat", {make.add("ReduceProd", {outer}), make.list({-1})},
                               {{"axis", std::int64_t{0}}})});
}

/// Tile repeats each axis of size 1 as often as Expand is asked to.
std::string lower_expand(const Spelling& make) {
  const Facts& facts = make.match.facts;
  std::string x = make.node.input();
  std::string target = make.node.input("shape");
  const std::int64_t given = facts[x].rank();
  const std::int64_t asked = facts[target].width();
  if (given < 0 || asked == 0) return {};
  if (given < asked) {
    Ints axes(asked - given);
    std::iota(axes.begin(), axes.end(), 0);
    x = make.add("Unsqueeze", {x, make.list(axes)});
  } else if (asked < given) {
    target = make.add("Concat", {make.list(Ints(given - asked, 1)), target},
                      {{"axis", std::int64_t{0}}});
  }
  const std::string one = make.list({1});
  return make.add(
      "Tile",
      {x, make.add("Where", {make.add("Equal", {make.add("Shape", {x}), one}), target, one})});
}

std::string lower_scalar_gather(const Spelling& make) {
  const Node& node = make.node;
  if (make.match.facts[node.input("indices")].rank() != 0) return {};
  const std::string index = make.along("Unsqueeze", node.input("indices"), 0);
  return make.along("Squeeze", make.add("Gather", {node.input(), index}, node.attributes),
                    node.integer("axis", 0));
}

/// A third axis keeps ONNX Runtime from making a Gemm of it again.
std::string lower_product(const Spelling& make) {
  const Node& node = make.node;
  if (node.is("MatMul") && (make.match.facts[node.input(0)].rank() != 2 ||
                            make.match.facts[node.input(1)].rank() != 2)) {
    return {};
  }
  const auto operand = [&](std::size_t index, const char* flag) {
    return node.integer(flag, 0) == 0 ? node.input(index) : make.transposed(node.input(index), 2);
  };
  const std::string stacked =
      make.add("MatMul", {make.along("Unsqueeze", operand(0, "transA"), 0), operand(1, "transB")});
  std::string product = make.times(make.along("Squeeze", stacked, 0), node.real("alpha", 1));
  if (node.input(2).empty()) return product;
  return make.add("Add", {product, make.times(node.input(2), node.real("beta", 1))});
}

std::string lower_global_pool(const Spelling& make) {
  const std::int64_t rank = make.match.facts[make.node.input()].rank();
  std::string value = rank < 3 ? "" : make.node.input();
  for (std::int64_t axis = 2; axis < rank; ++axis) {
    value = make.along(make.node.is("GlobalMaxPool") ? "ReduceMax" : "ReduceMean", value, axis);
  }
  return value;
}

std::string lower_sum(const Spelling& make) {
  std::string sum = make.node.input();
  for (std::size_t i = 1; i < make.node.inputs.size(); ++i) {
    sum = make.add("Add", {sum, make.node.input(i)});
  }
  return sum;
}

std::string lower_min(const Spelling& make) {
  std::vector<std::string> negated = make.node.inputs;
  for (std::string& each : negated) each = make.times(each, -1);
  return make.times(make.add("Max", negated), -1);
}

std::string lower_length(const Spelling& make) {
  std::vector<std::string> inputs = make.node.inputs;
  inputs[0] = make.add("Pow", {inputs[0], make.number(2)});
  return make.add("Sqrt", {make.add("ReduceSum", inputs, make.node.attributes)});
}

/// Before opset 18, ReduceSum alone has its axes as an input.
std::string lower_reduce_l2(const Spelling& make) {
  const auto* axes = make.node.find<Ints>("axes");
  if (axes == nullptr) return lower_length(make);
  Node listed = make.node;
  listed.inputs.push_back(make.list(*axes));
  listed.attributes.erase("axes");
  return lower_length(Spelling(make.match, listed));
}

std::string lower_activation(const Spelling& make) {
  const Node& node = make.node;
  const std::string& x = node.input();
  if (node.is("Neg")) return make.times(x, -1);
  if (node.is("Abs")) return make.add("Max", {x, make.times(x, -1)});
  if (node.is("Mish")) return make.add("Mul", {x, make.add("Tanh", {make.add("Softplus", {x})})});
  if (node.is("HardSwish")) {
    return make.add("Mul", {x, make.add("HardSigmoid", {x}, {{"alpha", 1.0F / 6}})});
  }
  return make.times(make.add("Elu", {x}, {{"alpha", node.real("alpha", 1.67326319F)}}),
                    node.real("gamma", 1.05070102F));
}

std::string lower_cast_like(const Spelling& make) {
  const DataType type = make.match.facts[make.node.input("like")].type;
  return type == DataType::undefined ? "" : make.cast(make.node.input(), type);
}

std::string lower_power(const Spelling& make) {
  if (!is_floating(make.type)) return {};
  return make.add("Pow", {make.node.input(), make.cast(make.node.input(1), make.type)});
}

// Logic and comparisons are arithmetic on integers, where anything but 0 is true.

std::string as_integer(const Spelling& make, std::size_t input) {
  return make.cast(make.node.input(input), DataType::int64);
}

std::string negation(const Spelling& make, const std::string& flag) {
  return make.cast(
      make.add("Sub", {make.number(1, DataType::int64), make.cast(flag, DataType::int64)}),
      DataType::boolean);
}

std::string lower_logic(const Spelling& make) {
  if (make.node.is("Not")) return negation(make, make.node.input());
  return make.cast(
      make.add(make.node.is("Or") ? "Add" : "Sub", {as_integer(make, 0), as_integer(make, 1)}),
      DataType::boolean);
}

/// A float is compared only with a finite constant, since Inf - Inf is NaN.
std::string lower_comparison(const Spelling& make) {
  const Node& node = make.node;
  const bool whole = is_integer_or_flag(make.type);
  if (!whole && std::ranges::none_of(node.inputs, [&](const std::string& name) {
        return std::isfinite(make.match.number(name).value_or(INFINITY));
      })) {
    return {};
  }
  const auto operand = [&](std::size_t input) {
    return whole ? as_integer(make, input) : node.input(input);
  };
  // `a <= b` is `not a > b`, and `a >= b` is `not b > a`.
  const std::size_t larger = node.is_any({"Less", "GreaterOrEqual"}) ? 1 : 0;
  std::string excess = make.add("Sub", {operand(larger), operand(1 - larger)});
  if (!node.is("Equal")) {
    excess = make.add("Max", {excess, make.number(0, whole ? DataType::int64 : make.type)});
  }
  const std::string differs = make.cast(excess, DataType::boolean);
  return node.is_any({"Less", "Greater"}) ? differs : negation(make, differs);
}

std::string lower_where(const Spelling& make) {
  const DataType type = make.match.facts[make.node.output()].type;
  if (!is_integer_or_flag(type)) return {};
  const std::string chosen = as_integer(make, 0);
  const std::string other = make.add("Sub", {make.number(1, DataType::int64), chosen});
  return make.cast(make.add("Add", {make.add("Mul", {chosen, as_integer(make, 1)}),
                                    make.add("Mul", {other, as_integer(make, 2)})}),
                   type);
}

/// The same operator on int64, for one that has booleans or int32.
std::string lower_to_int64(const Spelling& make) {
  Node wide = make.node;
  const bool all = wide.is_any({"Add", "Concat", "Div", "Max", "Mul", "Sub"});
  if (wide.outputs.size() != 1 ||
      (!all && !wide.is_any({"Gather", "ReduceMax", "ReduceMin", "ReduceSum", "Reshape", "Slice",
                             "Squeeze", "Transpose", "Unsqueeze"}))) {
    return {};
  }
  for (std::size_t i = 0; i < (all ? wide.inputs.size() : 1); ++i) {
    wide.inputs[i] = as_integer(make, i);
  }
  wide.name.clear();
  return make.cast(make.add(std::move(wide)), make.type);
}

bool lower_node(Matcher& match, Node& node) {
  constexpr auto kLowerings = std::to_array<std::pair<std::string_view, Speller>>({
      {"Flatten", lower_flatten},
      {"Expand", lower_expand},
      {"Gather", lower_scalar_gather},
      {"Gemm MatMul", lower_product},
      {"GlobalAveragePool GlobalMaxPool", lower_global_pool},
      {"Sum", lower_sum},
      {"Min", lower_min},
      {"ReduceL2", lower_reduce_l2},
      {"RMSNormalization", spell_rms_norm},
      {"Abs HardSwish Mish Neg Selu", lower_activation},
      {"CastLike", lower_cast_like},
      {"Pow", lower_power},
      {"Not Or Xor", lower_logic},
      {"Equal Greater GreaterOrEqual Less LessOrEqual", lower_comparison},
      {"Where", lower_where},
  });
  const DataType type = match.facts[node.input()].type;
  if (!node.domain.empty() ||
      (!is_integer_or_flag(type) && type != DataType::float32 && type != DataType::float16)) {
    return false;
  }
  if ((type == DataType::boolean || type == DataType::int32) &&
      respell(match, node, lower_to_int64)) {
    return true;
  }
  return std::ranges::any_of(kLowerings, [&](const auto& each) {
    return ops::position_in(each.first, node.op) && respell(match, node, each.second);
  });
}

}  // namespace

void lower_for_coreml(Document& document) {
  until_settled(document, [](Matcher& match) {
    if (match.editor.outer() != nullptr) return false;  // CoreML takes no branch or loop.
    const CoreMlRules rules(match);
    // What the CPU does before CoreML's first node splits nothing, so it stays as it is.
    std::set<std::string> begun;
    bool changed = false;
    for (Node* node : match.editor.nodes()) {
      if (rules.is_fixed(node->output())) continue;
      const bool taken = rules.objection(*node).empty();
      if (!taken && std::ranges::none_of(node->inputs, [&](const std::string& name) {
            return begun.contains(name);
          })) {
        continue;
      }
      begun.insert(node->outputs.begin(), node->outputs.end());
      // No other spelling has fewer axes, or fills an empty tensor.
      changed |= !taken && rules.objection_to_shapes(*node).empty() && lower_node(match, *node);
    }
    return changed;
  });
}

}  // namespace ortune
