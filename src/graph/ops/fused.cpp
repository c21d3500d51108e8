// ortune's own operators. Their operands and attributes are in base/fused_operators.h.

#include <array>

#include "base/fused_operators.h"
#include "base/panels.h"
#include "graph/ops/rules.h"
#include "graph/passes/match.h"

namespace ortune::ops {
namespace {

/// An input that is left out is an empty constant, and holds no tokens.
Positions fused_tokens(const Matcher& match, const Node& node) {
  Positions found;
  const auto operands = of(node).signature->inputs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto constant = match.editor.constant(node.input(i));
    if (operands[i].holds_tokens && (!constant || constant->size() > 0)) found.push_back(i);
  }
  return found;
}

/// Every output has a row for each token of the first input. One that is not wanted is empty.
std::vector<Fact> fused_shapes(const Inference& at) {
  const auto& input = at.input().shape;
  if (!input || input->empty()) return {};
  const auto is_set = [&](const char* attribute) { return at.node.integer(attribute, 0) != 0; };
  const std::int64_t width = at.node.integer("columns", at.input().width());
  std::vector<Fact> facts;
  for (const fused::Operand& output : of(at.node).signature->outputs) {
    Sizes shape = *input;
    shape.back() = {width};
    bool wanted = is_set("quantised_max");
    if (output.name == "output") wanted = !is_set("only_quantised");
    if (output.name == "sum") wanted = is_set("keep_sum");
    if (output.name == "scales") shape.back() = {1};
    if (output.name == "quantised") {
      shape.back() = {static_cast<std::int64_t>(round_up(width, kDepthStep))};
    }
    facts.push_back(wanted && width > 0 ? Fact{output.type, shape} : Fact());
  }
  return facts;
}

constexpr Operator own(const fused::Signature& op) {
  return {.names = op.name,
          .shape = fused_shapes,
          .token_inputs = fused_tokens,
          .domain = kKernelDomain,
          .signature = &op};
}

constexpr std::array kFused{own(fused::kQuantise), own(fused::kNorm),    own(fused::kLinear),
                            own(fused::kDense),    own(fused::kDense16), own(fused::kAttention)};

}  // namespace

std::span<const Operator> fused_operators() { return kFused; }

}  // namespace ortune::ops
