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

/// Whether the indices are cut from a constant that has none below zero. The fused operator does
/// not check positions for that.
bool are_positions(const Editor& editor, const std::string& indices) {
  const Node* slice = editor.producer(indices, "Slice");
  const auto all = editor.constant(slice != nullptr ? slice->input() : indices);
  return all && std::ranges::all_of(all->to_doubles(), [](double index) { return index >= 0; });
}

void fuse_lookups_at(Matcher& match, Node& norm) {
  if (!norm.is("LayerNormalization") || norm.outputs.size() != 1 || norm.input(2).empty() ||
      !match.is_last_axis(norm.integer("axis", -1), norm.input())) {
    return;
  }
  Editor& editor = match.editor;
  const Facts& facts = match.facts;
  const Sizes shape = facts[norm.input()].shape.value_or(Sizes());
  std::vector<const Node*> lookups;
  if (shape.size() != 3 || facts[norm.input(1)].shape != Sizes{shape[2]} ||
      facts[norm.input(2)].shape != Sizes{shape[2]} ||
      !collect_lookups(match, norm.input(), facts[norm.input()].width(), lookups)) {
    return;
  }
  const auto found = std::ranges::find_if(
      lookups, [&](const Node* lookup) { return are_positions(editor, lookup->input(1)); });
  if (found == lookups.end()) return;
  const Node* positions = *found;
  lookups.erase(found);
  if (lookups.empty() || lookups.size() > 2 || std::ranges::any_of(lookups, [&](const Node* each) {
        return facts[each->input(1)].shape != Sizes{shape[0], shape[1]};
      })) {
    return;
  }

  const std::string hint = norm.output() + "/embedding";
  const auto narrowed = [&](const std::string& indices) {
    const auto type = static_cast<std::int64_t>(DataType::int32);
    return editor.add(hint, {.op = "Cast", .inputs = {indices}, .attributes = {{"to", type}}});
  };
  const std::string& words = lookups[0]->input(1);
  const Node* types = lookups.size() == 2 ? lookups[1] : nullptr;
  const std::string all = editor.add(hint, {.op = "Shape", .inputs = {words}});
  const std::string spread =
      editor.add(hint, {.op = "Expand", .inputs = {positions->input(1), all}});
  editor.replace(
      norm, {.op = "EmbedLayerNormalization",
             .domain = kMicrosoft,
             .inputs = {narrowed(words), types != nullptr ? narrowed(types->input(1)) : "",
                        lookups[0]->input(0), positions->input(0),
                        types != nullptr ? types->input(0) : "", norm.input(1), norm.input(2), "",
                        narrowed(spread)},
             .outputs = {norm.output(), editor.unique_name(hint)},
             .attributes = {{"epsilon", norm.real("epsilon", 1e-5F)}}});
}

}  // namespace

void fuse_embedding(Document& document) { for_each_node(document, fuse_lookups_at); }

}  // namespace ortune
