// Runs the body of an encoder on `[1, tokens, width]`: the texts end to end, with no padding.

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "graph/kernels/kernels.h"
#include "graph/kernels/masks.h"
#include "graph/ops/operator.h"

namespace ortune {
namespace {

bool is_attention(const Node& node) { return node.is(fused::kAttention.name, kKernelDomain); }

/// By the name of the bias.
using MaskKinds = std::map<std::string, std::optional<MaskKind>>;

class Packer {
 public:
  Packer(Matcher& match, const std::string& mask, Sizes grid, const MaskKinds& kinds,
         FusionReport& report)
      : match_(match),
        kinds_(kinds),
        report_(report),
        editor_(match.editor),
        grid_(std::move(grid)),
        mask_(editor_.add(mask + "/int32", cast_node(mask, DataType::int32))) {}

  /// Where only each text's first token is read, as by a classifier's head, the nodes after the
  /// last attention need compute only that token. Returns the nodes that now do.
  std::set<const Node*> keep_first_token() {
    std::set<const Node*> tail;
    const auto needs_only_first = [&](const Node* user) {
      return tail.contains(user) ||
             (user->is("Gather") && user->integer("axis", 0) == 1 && is_tokens(user->input()) &&
              match_.facts[user->input("indices")].numbers() == Ints{0});
    };
    const auto only_first_is_read = [&](const std::string& value) {
      return !editor_.is_output(value) &&
             std::ranges::all_of(editor_.consumers(value), needs_only_first);
    };
    std::vector<std::pair<Node*, std::size_t>> entries;  // The inputs that come from outside it.
    const std::vector<Node*> nodes = editor_.nodes();
    for (Node* node : std::views::reverse(nodes)) {
      const ops::Positions inputs = token_inputs(*node);
      if (inputs.empty() || is_attention(*node) ||
          !std::ranges::all_of(node->outputs, only_first_is_read)) {
        continue;
      }
      tail.insert(node);
      for (const std::size_t i : inputs) entries.emplace_back(node, i);
    }
    std::erase_if(entries, [&](const auto& each) {
      return tail.contains(editor_.producer(each.first->input(each.second)));
    });
    for (const auto& [node, i] : entries) {
      if (!is_tokens(node->input(i))) return {};
    }
    for (const auto& [node, i] : entries) {
      const NodeBuilder make{editor_, node->input(i)};
      editor_.set_input(
          *node, i,
          make.add("Gather", {node->input(i), make.list({0})}, {{"axis", std::int64_t{1}}}));
    }
    std::erase_if(editor_.graph().values, [&](const Declaration& note) {
      return tail.contains(editor_.producer(note.name));
    });
    return tail;
  }

  void pack(Node& node) {
    const ops::Positions inputs = token_inputs(node);
    const auto is_packed = [&](std::size_t i) { return packed_.contains(node.input(i)); };
    const auto can_pack = [&](std::size_t i) { return is_packed(i) || is_tokens(node.input(i)); };
    if (inputs.empty() || !std::ranges::all_of(inputs, can_pack)) return;
    // The embeddings stay as they are, up to their norm.
    if (node.domain != kKernelDomain && std::ranges::none_of(inputs, is_packed)) return;

    Node changed = node;
    for (const std::size_t i : inputs) changed.inputs[i] = packed(node.input(i));
    if (is_attention(node)) {
      changed.inputs.at(node.position("mask")) = mask_;
      drop_bias(changed);
      ++report_.matched;
    }
    const std::vector<std::string> outputs = node.outputs;
    for (std::string& output : changed.outputs) {
      const std::string name = editor_.unique_name(output + "/packed");
      packed_[output] = name;
      output = name;
    }
    editor_.replace(node, std::move(changed));
    for (const std::string& output : outputs) {
      if (is_tokens(output)) editor_.add(with_mask(fused::kUnpack, packed_.at(output), output));
    }
  }

  void pool(const std::string& tokens, bool maximum) {
    auto& outputs = editor_.graph().outputs;
    const auto output = std::ranges::find(outputs, tokens, &Declaration::name);
    if (output == outputs.end() || !packed_.contains(tokens)) return;
    editor_.add(
        with_mask(fused::kPool, packed_.at(tokens), kPooledOutput, {.maximum = maximum ? 1 : 0}));
    outputs = {{{.name = kPooledOutput,
                 .type = DataType::float32,
                 .shape = std::vector<Dimension>{{}, {.size = match_.facts[tokens].width()}}}}};
  }

 private:
  /// Describes a mask of a known kind to the kernel, so that it is never built.
  void drop_bias(Node& attention) {
    const std::optional<MaskKind>& kind = kinds_.at(attention.input("score_bias"));
    if (!kind ||
        (kind->slopes.size() > 1 && std::ssize(kind->slopes) != attention.integer("heads", 0))) {
      return;
    }
    const NodeBuilder make{editor_, attention.output()};
    attention.inputs.at(attention.position("score_bias")) = make.constant({DataType::float32, {0}});
    if (!kind->slopes.empty()) {
      std::vector<float> slopes = kind->slopes;
      slopes.resize(attention.integer("heads", 0), kind->slopes[0]);
      attention.inputs.at(attention.position("slopes")) = make.constant(tensor_of(slopes));
    }
    attention.attributes["back"] = kind->back;
    attention.attributes.try_emplace("ahead", kind->ahead);  // Or it is causal already.
    attention.attributes.erase("zero_nan");
  }

  [[nodiscard]] bool is_tokens(const std::string& value) const {
    const Fact& fact = match_.facts[value];
    return fact.type == DataType::float32 && fact.rank() == 3 && fact.width() > 0 && fact.shape &&
           std::equal(grid_.begin(), grid_.end(), fact.shape->begin());
  }

  [[nodiscard]] ops::Positions token_inputs(const Node& node) const {
    const auto rule = ops::of(node).token_inputs;
    return rule != nullptr ? rule(match_, node) : ops::Positions();
  }

  Node with_mask(const fused::Signature& op, const std::string& input, const std::string& output,
                 const fused::Attributes& attributes = {}) {
    return fused_node(editor_, op, {{"input", input}, {"mask", mask_}}, {{"output", output}},
                      attributes);
  }

  const std::string& packed(const std::string& value) {
    std::string& name = packed_[value];
    if (!name.empty()) return name;
    if (const Node* source = editor_.producer(value); source != nullptr && report_.matched > 0) {
      MatchResult::miss("the tokens are padded again for a " + source->op + " node")
          .add_to(report_, value);
    }
    return name = editor_.add(with_mask(fused::kPack, value, "")).output();
  }

  Matcher& match_;
  const MaskKinds& kinds_;
  FusionReport& report_;
  Editor& editor_;
  Sizes grid_;  ///< Texts and their padded length.
  std::string mask_;
  std::map<std::string, std::string> packed_;
};

}  // namespace

FusionReport pack_sequences(Editor& editor, const Json& parameters, const Evaluator& evaluate) {
  Matcher match(editor, Premise::texts);
  const std::string mask = parameters.at("mask");
  const std::vector<Node*> nodes = match.editor.nodes();
  FusionReport report{.pattern = "packing"};
  const auto fail = [&](const char* reason) {
    MatchResult::miss(reason).add_to(report, mask);
    return report;
  };
  MaskKinds kinds;
  std::optional<Sizes> grid;
  for (const Node* node : nodes) {
    if (!is_attention(*node)) continue;
    const std::string& bias = node->input("score_bias");
    const auto [kind, is_new] = kinds.try_emplace(bias);
    if (is_new) kind->second = mask_kind(match, bias, mask, evaluate);
    // If the padding is not hidden, leaving it out would change the answer.
    if (is_new && !kind->second && !editor.depends_on(bias, mask) &&
        node->integer("ahead", 0) != 1) {
      return fail("an attention layer does not use the mask, so padding must be computed");
    }
    if (!grid) grid = match.facts[node->output()].shape;
  }
  if (!grid) return fail("no attention layer was fused, so padding is computed too");
  // That the mask has the grid's shape is checked as the graph runs.
  if (match.facts[mask].rank() != 2) return fail("the mask is not `[texts, length]`");
  grid->resize(2);
  Packer packer(match, mask, *grid, kinds, report);
  const std::set<const Node*> tail = packer.keep_first_token();
  for (Node* node : nodes) {
    if (!tail.contains(node)) packer.pack(*node);
  }
  if (const auto pooling = optional_member<std::string>(parameters, "pooling")) {
    packer.pool(parameters.at("tokens"), *pooling == "max");
  }
  return report;
}

}  // namespace ortune
