// ortune's own operators. Their operands and attributes are in base/fused_operators.h.

#include <array>

#include "base/fused_operators.h"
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

constexpr Operator own(const fused::Signature& op) {
  return {
      .names = op.name, .token_inputs = fused_tokens, .domain = kKernelDomain, .signature = &op};
}

constexpr std::array kFused{own(fused::kQuantise), own(fused::kNorm), own(fused::kLinear),
                            own(fused::kAttention)};

}  // namespace

std::span<const Operator> fused_operators() { return kFused; }

}  // namespace ortune::ops
