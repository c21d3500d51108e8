#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <unordered_map>

#include "graph/passes/passes.h"

namespace ortune {
namespace {

bool repeats_a_name(const std::vector<Declaration>& inputs) {
  std::set<std::string> names;
  for (const Declaration& input : inputs) {
    for (const Dimension& each : input.shape.value_or(std::vector<Dimension>())) {
      if (!each.name.empty() && !names.insert(each.name).second) return true;
    }
  }
  return false;
}

std::vector<Dimension> dimensions_of(const Sizes& shape) {
  std::vector<Dimension> dimensions;
  for (const Size& size : shape) {
    dimensions.push_back(size.is_known()
                             ? Dimension{.size = size.factor}
                             : Dimension{.name = fmt::format("ortune_{}_{}", size.factor,
                                                             fmt::join(size.symbols, "_"))});
  }
  return dimensions;
}

void note_scope(const Editor& editor) {
  const Facts facts(editor);
  std::vector<Declaration>& notes = editor.graph().values;
  std::unordered_map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < notes.size(); ++i) places[notes[i].name] = i;
  for (const Node* node : editor.nodes()) {
    for (const std::string& name : node->outputs) {
      const Fact& fact = facts[name];
      if (!fact.shape || fact.type == DataType::undefined || editor.is_output(name)) continue;
      Declaration& note = places.contains(name) ? notes[places[name]] : notes.emplace_back();
      note.name = name;
      note.type = fact.type;
      note.shape = dimensions_of(*fact.shape);
    }
  }
}

}  // namespace

void note_shapes(Document& document) {
  if (repeats_a_name(document.graph.inputs)) edit(document, note_scope);
}

}  // namespace ortune
