#include "base/panels.h"
#include "graph/kernels/kernels.h"

namespace ortune {
namespace {

struct Summands {
  std::string input;
  std::string bias;
  std::string residual;
};

/// Of a sum of two values of one shape.
std::optional<Summands> summands_of(const Matcher& match, const Node* sum) {
  if (sum == nullptr || !sum->is_any({"Add", "Sum"}) || sum->inputs.size() != 2) return {};
  const auto& shape = match.facts[sum->input(0)].shape;
  if (!shape || shape != match.facts[sum->input(1)].shape) return {};
  for (std::size_t i = 0; i < 2; ++i) {
    const auto biased = match.with_vector(match.editor.producer(sum->input(i)), "Add");
    if (biased && match.editor.sole_consumer(sum->input(i)) != nullptr) {
      return Summands{biased->value, biased->name, sum->input(1 - i)};
    }
  }
  return Summands{.input = sum->input(0), .residual = sum->input(1)};
}

}  // namespace

void take_norm(Matcher& match, Node& node) {
  Editor& editor = match.editor;
  const Fact& input = match.facts[node.input()];
  const auto is_vector = [&](const std::string& name) {
    const auto vector = editor.constant(name);
    return vector && vector->type() == DataType::float32 && vector->shape() == Shape{input.width()};
  };
  if (!node.is("LayerNormalization") || node.outputs.size() != 1 ||
      input.type != DataType::float32 || input.width() == 0 ||
      !match.is_last_axis(node.integer("axis", -1), node.input()) || !is_vector(node.input(1)) ||
      (!node.input(2).empty() && !is_vector(node.input(2)))) {
    return;
  }
  const std::string hint = node.output();
  const auto unused = [&] { return editor.unique_name(hint + "/unused"); };
  const auto or_none = [&](const std::string& name) {
    return name.empty() ? no_operand(editor) : name;
  };
  Node* sum = editor.producer(node.input());
  const auto found = summands_of(match, sum);
  const Summands parts = found.value_or(Summands{node.input()});
  // Where the norm comes before a block, the sum goes on to the next one.
  const bool keep_sum = found && editor.sole_consumer(node.input()) == nullptr;
  const std::string shift =
      node.input(2).empty()
          ? editor.add_constant(hint + "/shift", Tensor(DataType::float32, {input.width()}))
          : node.input(2);
  Node fused{.op = "Norm",
             .domain = kKernelDomain,
             .inputs = {parts.input, or_none(parts.bias), or_none(parts.residual), node.input(1),
                        shift, no_operand(editor)},
             .outputs = {hint, keep_sum ? node.input() : unused(), unused(), unused()},
             .attributes = {{"epsilon", node.real("epsilon", 1e-5F)},
                            {"keep_sum", std::int64_t{keep_sum ? 1 : 0}}}};
  if (keep_sum) editor.remove(*sum);
  editor.replace(node, std::move(fused));
}

}  // namespace ortune
