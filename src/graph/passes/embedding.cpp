#include <algorithm>

#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ortune {
namespace {

/// Collects the lookups that are summed into `value`. False if anything else is.
bool collect_lookups(const Matcher& match, const std::string& value, std::int64_t width,
                     std::vector<const Node*>& lookups, int depth = 0) {
  const Node* node = match.editor.producer(value);
  if (node == nullptr || depth > 2 || match.reader(value) == nullptr) return false;
  if (node->is_any({"Add", "Sum"})) {
    return std::ranges::all_of(node->inputs, [&](const std::string& input) {
      return collect_lookups(match, input, width, lookups, depth + 1);
    });
  }
  const Fact& table = match.facts[node->input(0)];
  lookups.push_back(node);
  return node->is("Gather") && node->integer("axis", 0) == 0 && table.rank() == 2 &&
         table.width() == width && table.type == DataType::float32 &&
         match.facts[node->input(1)].rank() == 2;
}

/// Whether the indices are cut from a constant that has none below zero.
bool are_positions(const Editor& editor, const std::string& indices) {
  const Node* slice = editor.producer(indices, "Slice");
  const auto all = editor.constant(slice != nullptr ? slice->input() : indices);
  return all && std::ranges::all_of(all->to_doubles(), [](double index) { return index >= 0; });
}

/// Points the Shape nodes that read the sum, or a term of the same shape, at the fused result.
void measure_result(Matcher& match, const std::string& value, const Node& fused,
                    const Sizes& shape) {
  Editor& editor = match.editor;
  const Node* sum = editor.producer(value);
  if (match.facts[value].shape != shape || sum == nullptr) return;
  for (Node* user : editor.consumers(value)) {
    if (user->is("Shape") && !editor.depends_on(fused.output(), user->output())) {
      editor.set_input(*user, 0, fused.output());
    }
  }
  if (!sum->is_any({"Add", "Sum"})) return;
  for (const std::string& part : sum->inputs) measure_result(match, part, fused, shape);
}

MatchResult fuse_lookups_at(Matcher& match, Node& norm) {
  if (!norm.is("LayerNormalization") || norm.outputs.size() != 1 || norm.input("shift").empty() ||
      !match.is_last_axis(norm.integer("axis", -1), norm.input())) {
    return {};
  }
  Editor& editor = match.editor;
  const Facts& facts = match.facts;
  const Sizes shape = facts[norm.input()].shape.value_or(Sizes());
  std::vector<const Node*> lookups;
  if (shape.size() != 3 || facts[norm.input("scale")].shape != Sizes{shape[2]} ||
      facts[norm.input("shift")].shape != Sizes{shape[2]} ||
      !collect_lookups(match, norm.input(), facts[norm.input()].width(), lookups)) {
    return {};
  }
  const auto found = std::ranges::find_if(
      lookups, [&](const Node* lookup) { return are_positions(editor, lookup->input(1)); });
  if (found == lookups.end()) return MatchResult::miss("the position ids are not a constant");
  const Node* positions = *found;
  lookups.erase(found);
  if (lookups.empty() || lookups.size() > 2) {
    return MatchResult::miss("it does not sum two or three lookups");
  }

  const NodeBuilder make{editor, norm.output()};
  const auto number = [&](std::int64_t value) { return make.constant(scalar_of(value)); };
  const Node* types = lookups.size() == 2 ? lookups[1] : nullptr;
  std::string all = positions->input(1);
  for (const Node* each : lookups) {
    all = make.add("Expand", {all, make.add("Shape", {each->input(1)})});
  }
  // Unlike Gather and Add, the fused operator neither counts from the end nor broadcasts.
  const auto indices_of = [&](const Node& lookup) {
    const std::string given = make.add(cast_node(lookup.input(1), DataType::int64));
    const std::string count = make.add("Gather", {make.add("Shape", {lookup.input(0)}), number(0)});
    const std::string counted = make.add(
        "Where", {make.add("Less", {given, number(0)}), make.add("Add", {given, count}), given});
    return make.add(
        cast_node(make.add("Expand", {counted, make.add("Shape", {all})}), DataType::int32));
  };
  const std::string sum = norm.input();
  editor.replace(norm,
                 {.op = "EmbedLayerNormalization",
                  .domain = kMicrosoft,
                  .inputs = {indices_of(*lookups[0]), types != nullptr ? indices_of(*types) : "",
                             lookups[0]->input(0), positions->input(0),
                             types != nullptr ? types->input(0) : "", norm.input("scale"),
                             norm.input("shift"), "", indices_of(*positions)},
                  .outputs = {norm.output(), editor.unique_name(norm.output())},
                  .attributes = {{"epsilon", norm.real("epsilon", 1e-5F)}}});
  measure_result(match, sum, norm, shape);
  return MatchResult::hit();
}

}  // namespace

FusionReport fuse_embedding(Document& document) {
  constexpr std::int64_t kLeastOpset = 9;  // For Expand and Where.
  if (document.opset() < kLeastOpset) return {};
  return try_each_node(document, "embedding", fuse_lookups_at);
}

}  // namespace ortune
