// Runs the body of an encoder on `[1, tokens, width]`: the texts end to end, with no padding.

#include <algorithm>
#include <map>
#include <set>

#include "base/named.h"
#include "base/panels.h"
#include "graph/kernels/kernels.h"

namespace ortune {
namespace {

class Packer {
 public:
  Packer(Matcher& match, const std::string& mask, Sizes grid)
      : match_(match),
        editor_(match.editor),
        grid_(std::move(grid)),
        mask_(editor_.add(mask + "/int32",
                          {.op = "Cast",
                           .inputs = {mask},
                           .attributes = {{"to", static_cast<std::int64_t>(DataType::int32)}}})) {}

  void pack(Node& node) {
    const std::vector<std::size_t> inputs = token_inputs(node);
    const auto is_packed = [&](std::size_t i) { return packed_.contains(node.input(i)); };
    const auto can_pack = [&](std::size_t i) { return is_packed(i) || is_tokens(node.input(i)); };
    if (inputs.empty() || !std::ranges::all_of(inputs, can_pack)) return;
    // The embeddings stay as they are, up to their norm.
    if (node.domain != kKernelDomain && std::ranges::none_of(inputs, is_packed)) return;

    Node changed = node;
    for (const std::size_t i : inputs) changed.inputs[i] = packed(node.input(i));
    if (node.is("Attention", kKernelDomain)) changed.inputs.back() = mask_;
    const std::vector<std::string> outputs = node.outputs;
    for (std::string& output : changed.outputs) {
      const std::string name = editor_.unique_name(output + "/packed");
      packed_[output] = name;
      output = name;
    }
    editor_.replace(node, std::move(changed));
    for (const std::string& output : outputs) {
      if (is_tokens(output)) editor_.add(with_mask("Unpack", packed_.at(output), {output}));
    }
  }

  void pool(const std::string& tokens, bool maximum) {
    auto& outputs = editor_.graph().outputs;
    const auto output = std::ranges::find(outputs, tokens, &Declaration::name);
    if (output == outputs.end() || !packed_.contains(tokens)) return;
    editor_.add(with_mask("Pool", packed_.at(tokens), {kPooledOutput})).attributes["maximum"] =
        std::int64_t{maximum ? 1 : 0};
    outputs = {{{.name = kPooledOutput,
                 .type = DataType::float32,
                 .shape = std::vector<Dimension>{{}, {.size = match_.facts[tokens].width()}}}}};
  }

 private:
  [[nodiscard]] bool is_tokens(const std::string& value) const {
    const Fact& fact = match_.facts[value];
    return fact.type == DataType::float32 && fact.rank() == 3 && fact.width() > 0 && fact.shape &&
           std::equal(grid_.begin(), grid_.end(), fact.shape->begin());
  }

  /// The inputs that hold tokens, if the node's result for a text needs only that text's own.
  [[nodiscard]] std::vector<std::size_t> token_inputs(const Node& node) const {
    using Indices = std::vector<std::size_t>;
    if (node.is("Attention", kKernelDomain)) return {0, 1, 2};
    if (node.is("Linear", kKernelDomain)) return {0, 1};
    if (node.is("Norm", kKernelDomain)) {
      const auto residual = editor_.constant(node.input(2));
      return residual && residual->size() == 0 ? Indices{0} : Indices{0, 2};
    }
    if (const auto biased = match_.with_vector(&node, "Add")) {
      return {node.input(0) == biased->value ? 0U : 1U};
    }
    if (node.is_any({"Add", "Sum", "Mul"}) && node.inputs.size() == 2) return {0, 1};
    const bool is_gelu = node.domain == kMicrosoft && node.op.ends_with("Gelu");
    return is_gelu || node.is("Quantise", kKernelDomain) || match_.weights(&node) ||
                   node.is_any({"Gelu", "Identity", "Relu"}) ||
                   (node.is("Split") && match_.is_last_axis(node.integer("axis", 0), node.input()))
               ? Indices{0}
               : Indices{};
  }

  [[nodiscard]] Node with_mask(const char* op, const std::string& input,
                               std::vector<std::string> outputs = {}) const {
    return {
        .op = op, .domain = kKernelDomain, .inputs = {input, mask_}, .outputs = std::move(outputs)};
  }

  const std::string& packed(const std::string& value) {
    std::string& name = packed_[value];
    if (name.empty()) name = editor_.add(value + "/packed", with_mask("Pack", value));
    return name;
  }

  Matcher& match_;
  Editor& editor_;
  Sizes grid_;  ///< Texts and their padded length.
  std::string mask_;
  std::map<std::string, std::string> packed_;
};

/// The texts and the length that attention works on. Nothing if any has a bias that is not made
/// from the mask: that would not hide the padding, so leaving it out would change the answer.
std::optional<Sizes> grid_of(const Matcher& match, const std::string& mask) {
  std::set<std::string> biases;
  std::optional<Sizes> grid;
  for (const Node* node : match.editor.nodes()) {
    if (!node->is("Attention", kKernelDomain)) continue;
    const std::string& bias = node->input(4);
    if (biases.insert(bias).second && !match.editor.depends_on(bias, mask)) return std::nullopt;
    if (!grid) grid = match.facts[node->output()].shape;
  }
  if (grid) grid->resize(2);
  return grid;
}

}  // namespace

void pack_sequences(Matcher& match, const Json& parameters) {
  const std::string mask = parameters.at("mask");
  // That the mask has this shape too is checked as the graph runs.
  const auto grid = grid_of(match, mask);
  if (!grid || match.facts[mask].rank() != 2) return;
  const std::vector<Node*> nodes = match.editor.nodes();
  Packer packer(match, mask, *grid);
  for (Node* node : nodes) packer.pack(*node);
  if (const auto pooling = optional_member<std::string>(parameters, "pooling")) {
    packer.pool(parameters.at("tokens"), *pooling == "max");
  }
}

}  // namespace ortune
