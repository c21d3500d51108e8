// ortune's own operators. Their operands and attributes are in base/fused_operators.h.

#include <algorithm>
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

/// One that needs its tokens with their padding.
constexpr Operator unpacked(const fused::Signature& op) {
  return {.names = op.name, .shape = fused_shapes, .domain = kKernelDomain, .signature = &op};
}

/// The pictures, the sizes that are known, and the channels.
Fact map_shape(const Inference& at) {
  const auto parts = at.editor.constant(at.node.input("parts"), DataType::int32, 2);
  const auto& input = at.input().shape;
  if (!parts || parts->size() < 4 || !input || at.rank() < 3 || at.rank() > 4) return {};
  const std::int64_t shift =
      std::clamp<std::int64_t>(parts->data<std::int32_t>()[3], 0, fused::kMostShift);
  fused::Attributes given;
  given.for_each([&]<class T>(const char* name, T& value) {
    if (const T* found = at.node.find<T>(name)) value = *found;
  });
  Sizes shape = at.symbols.any_shape(input->size());
  shape.front() = input->front();
  shape.back() = {given.columns};
  for (std::size_t i = 1; i + 1 < shape.size(); ++i) {
    const WindowAxis& axis = i + 2 == shape.size() ? given.window.x : given.window.y;
    if (at.node.op == fused::kGlobalPool.name) {
      shape[i] = {1};
    } else if (axis.is_valid() && (*input)[i].is_known() &&
               (*input)[i].factor <= WindowAxis::kLimit) {
      const std::int64_t size = (*input)[i].factor << shift;
      if (at.node.op == fused::kTransposedConv.name) {
        shape[i] = {size * axis.kernel};
      } else if (const auto sweep = axis.over(size)) {
        shape[i] = {static_cast<std::int64_t>(sweep->count)};
      }
    }
  }
  return {DataType::float32, shape};
}

constexpr Operator for_maps(const fused::Signature& op) {
  return {.names = op.name, .shape = map_shape, .domain = kKernelDomain, .signature = &op};
}

constexpr std::array kFused{own(fused::kQuantise),
                            own(fused::kNorm),
                            own(fused::kLinear),
                            own(fused::kDense),
                            own(fused::kDense16),
                            own(fused::kAttention),
                            unpacked(fused::kRelativeAttention),
                            unpacked(fused::kPositionDense),
                            for_maps(fused::kDirectConv),
                            for_maps(fused::kDirectConv8),
                            for_maps(fused::kWinogradConv),
                            for_maps(fused::kTransposedConv),
                            for_maps(fused::kDepthwiseConv),
                            for_maps(fused::kWindowPool),
                            for_maps(fused::kGlobalPool),
                            for_maps(fused::kCombine)};

}  // namespace

std::span<const Operator> fused_operators() { return kFused; }

}  // namespace ortune::ops
