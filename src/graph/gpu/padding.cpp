// What a text task's promise of right-padded batches allows.

#include <algorithm>
#include <cmath>

#include "graph/gpu/projections.h"
#include "graph/gpu/steps.h"
#include "graph/kernels/kernels.h"
#include "graph/kernels/masks.h"

namespace ortune {
namespace {

class MaskDescriber : NodeBuilder {
 public:
  MaskDescriber(Editor& scope, const std::string& mask, const Evaluator& evaluate)
      : NodeBuilder{scope, mask}, match_(scope, Premise::texts), mask_(mask), evaluate_(evaluate) {}

  void describe(Node& node, bool only_bias) {
    if (!node.is("MultiHeadAttention", kMicrosoft) || node.inputs.size() > node.position("past") ||
        node.input("attention_bias").empty() || !node.input("mask").empty() ||
        !is_by_token(node.input("query")) || !is_by_token(node.input("key"))) {
      return;
    }
    const std::string bias = node.input("attention_bias");
    const auto [known, is_new] = kinds_.try_emplace(bias);
    if (is_new) known->second = mask_kind(match_, bias, mask_, evaluate_);
    const std::optional<MaskKind>& kind = known->second;
    if (!kind || !kind->slopes.empty()) return;

    // No row of the masks below hides all its keys with -Inf.
    if (Node* filter = match_.nan_replacement(node.output())) editor.bypass(*filter, node.output());
    Node changed = node;
    changed.inputs.resize(3);
    const bool is_causal = kind->ahead == 1 || node.integer("unidirectional", 0) != 0;
    if (only_bias || kind->back != 0 || kind->ahead > 1) {
      changed.inputs.insert(changed.inputs.end(), {"", "", window(*kind)});
    } else if (is_causal) {
      changed.attributes["unidirectional"] = std::int64_t{1};  // No token sees the padding then.
    } else {
      if (lengths_.empty()) lengths_ = lengths_of(*this, mask_);
      changed.inputs.insert(changed.inputs.end(), {"", lengths_});
    }
    editor.replace(node, std::move(changed));
  }

 private:
  [[nodiscard]] bool is_by_token(const std::string& value) const {
    Sizes shape = match_.facts[value].shape.value_or(Sizes());
    if (shape.size() != 3) return false;
    shape.pop_back();
    return shape == match_.facts[mask_].shape;
  }

  std::string integer(std::int64_t value) { return constant(scalar_of(value)); }
  std::string hiding(const std::string& where) {
    constexpr float kHiddenKey = -1e4F;  // Two of them fit float16.
    return add("Mul", {add(cast_node(where, DataType::float32)), constant(scalar_of(kHiddenKey))});
  }

  /// `[texts, 1, length, length]`, from operators that stay on the device. The padding is a term of
  /// its own, which `packed` can leave out.
  const std::string& window(const MaskKind& kind) {
    std::string& bias = windows_[{kind.back, kind.ahead}];
    if (!bias.empty()) return bias;
    const std::string length = add("Gather", {add("Shape", {mask_}), integer(1)});
    const std::string places =
        add(cast_node(add("Range", {integer(0), length, integer(1)}), DataType::float32));
    const std::string ahead = add("Sub", {add("Reshape", {places, list({1, 1, 1, -1})}),
                                          add("Reshape", {places, list({1, 1, -1, 1})})});
    const auto limit = [&](std::int64_t seen, float sign) {
      return constant(scalar_of(sign * (seen == 0 ? INFINITY : static_cast<float>(seen - 1))));
    };
    const std::string far = add("Add", {hiding(add("Greater", {ahead, limit(kind.ahead, 1)})),
                                        hiding(add("Less", {ahead, limit(kind.back, -1)}))});
    const std::string kept =
        add("Reshape", {add(cast_node(mask_, DataType::float32)), list({0, 1, 1, -1})});
    return bias = add("Add", {far, hiding(add("Less", {kept, constant(scalar_of(1.0F))}))});
  }

  Matcher match_;
  const std::string& mask_;
  const Evaluator& evaluate_;
  std::map<std::string, std::optional<MaskKind>> kinds_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::string> windows_;
  std::string lengths_;
};

/// Whether the indices are 0, 1, 2 and so on, for each text.
bool counts_positions(const Matcher& match, const std::string& indices, const Size& length) {
  const Sizes shape = match.facts[indices].shape.value_or(Sizes());
  const Node* node = match.editor.producer(indices);
  const bool is_cut = node != nullptr && node->is("Slice") &&
                      match.facts[node->input("ends")].elements == Sizes{length};
  if (shape.size() != 2 || !shape[0].is(1) || (shape[1] != length && !is_cut)) return false;
  if (node != nullptr && node->is("Unsqueeze")) {
    const Node* range = match.editor.producer(node->input(), "Range");
    return range != nullptr && match.facts[range->input("start")].numbers() == Ints{0} &&
           match.facts[range->input("delta")].numbers() == Ints{1};
  }
  const auto is_only = [&](const char* name, std::int64_t value) {
    const auto numbers = list_of(match.facts, *node, name);
    return numbers && std::ranges::count(*numbers, value) == std::ssize(*numbers);
  };
  if (node != nullptr && (!is_cut || !is_only("starts", 0) || !is_only("steps", 1))) return false;
  const auto all =
      match.editor.constant(node != nullptr ? node->input() : indices, DataType::int64, 2);
  return all && std::ranges::equal(all->data<std::int64_t>(), column_range(0, all->shape()[1]));
}

/// The Gather nodes whose results are summed into `value`. False if anything else is.
bool summed_lookups(const Matcher& match, const std::string& value,
                    std::vector<const Node*>& lookups) {
  const Node* node = match.editor.producer(value);
  if (node == nullptr || match.editor.sole_consumer(value) == nullptr || lookups.size() > 2) {
    return false;
  }
  if (node->is_any({"Add", "Sum"})) {
    return std::ranges::all_of(node->inputs, [&](const std::string& each) {
      return summed_lookups(match, each, lookups);
    });
  }
  lookups.push_back(node);
  return node->is("Gather") && node->integer("axis", 0) == 0 &&
         match.editor.constant(node->input(), DataType::float32, 2);
}

/// The operator neither counts from the end nor broadcasts, so it takes only the task's own ids.
MatchResult fuse_embedding_at(const Matcher& match, Node& norm) {
  const Sizes shape = match.facts[norm.input()].shape.value_or(Sizes());
  const auto formula = norm.is("LayerNormalization") ? match_norm(match, norm) : std::nullopt;
  std::vector<const Node*> lookups;
  if (!formula || formula->shift.empty() || shape.size() != 3 ||
      !summed_lookups(match, norm.input(), lookups) ||
      std::ranges::any_of(lookups, [&](const Node* each) {
        return !shape[2].is(match.facts[each->input()].width());
      })) {
    return {};
  }
  const auto found = std::ranges::find_if(
      lookups, [&](const Node* each) { return counts_positions(match, each->input(1), shape[1]); });
  if (found == lookups.end()) return {};
  const std::string positions = (*found)->input();
  lookups.erase(found);
  if (lookups.empty() || !std::ranges::all_of(lookups, [&](const Node* each) {
        return match.editor.producer(each->input(1)) == nullptr &&
               !match.editor.constant(each->input(1)) &&
               match.facts[each->input(1)].shape == Sizes{shape[0], shape[1]};
      })) {
    return {};
  }
  const NodeBuilder make{match.editor, norm.output()};
  const auto ids = [&](const Node* of) {
    return make.add(cast_node(of->input(1), DataType::int32));
  };
  const bool has_types = lookups.size() == 2;
  match.editor.replace(
      norm,
      {.op = "EmbedLayerNormalization",
       .domain = kMicrosoft,
       .inputs = {ids(lookups[0]), has_types ? ids(lookups[1]) : "", lookups[0]->input(), positions,
                  has_types ? lookups[1]->input() : "", formula->gain, formula->shift},
       .outputs = {norm.output(), match.editor.unique_name(norm.output() + "/unused")},
       .attributes = {{"epsilon", formula->epsilon}}});
  return MatchResult::hit();
}

}  // namespace

std::string lengths_of(const NodeBuilder& make, const std::string& mask) {
  // CUDA sums integers by way of float32 anyway.
  const std::string sum = make.along("ReduceSum", make.add(cast_node(mask, DataType::float32)), 1);
  make.editor.producer(sum)->attributes["keepdims"] = std::int64_t{0};
  return make.add(cast_node(sum, DataType::int32));
}

void describe_masks(Editor& editor, const std::string& mask, bool only_bias,
                    const Evaluator& evaluate) {
  MaskDescriber describer(editor, mask, evaluate);
  for (Node* node : editor.nodes()) describer.describe(*node, only_bias);
}

FusionReport fuse_text_embedding(Editor& editor) {
  const Matcher match(editor, Premise::texts);
  FusionReport report{.pattern = "embedding"};
  try_each_node(editor, report, [&](Node& node) { return fuse_embedding_at(match, node); });
  return report;
}

void measure_by_mask(Editor& editor, const std::string& mask) {
  const Facts facts(editor, Premise::texts);
  const Sizes grid = facts[mask].shape.value_or(Sizes());
  if (grid.size() != 2) return;
  const NodeBuilder make{editor, mask + "/sizes"};
  for (Node* node : editor.nodes()) {
    const auto& sizes = facts[node->output()].elements;
    if (!node->is("Shape") || !sizes || !is_floating(facts[node->input()].type)) continue;
    Ints known;
    Ints places;  // In the mask's shape, followed by `known`.
    for (const Size& size : *sizes) {
      const auto place = std::ranges::find(grid, size) - grid.begin();
      if (place < 2 || size.is_known()) places.push_back(place < 2 ? place : 2 + std::ssize(known));
      if (place == 2) known.push_back(size.factor);
    }
    if (places.size() != sizes->size()) continue;
    std::string all = make.add("Shape", {mask});
    if (!known.empty()) {
      all = make.add("Concat", {all, make.list(known)}, {{"axis", std::int64_t{0}}});
    }
    editor.replace(*node, {.op = "Gather", .inputs = {all, make.list(places)}});
  }
}

}  // namespace ortune
