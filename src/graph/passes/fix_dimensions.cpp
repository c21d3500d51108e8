#include <fmt/format.h>

#include <algorithm>

#include "base/suggest.h"
#include "graph/passes/passes.h"
#include "ortune/error.h"

namespace ortune {
namespace {

std::vector<Dimension*> named_dimensions(std::vector<Declaration>& values) {
  std::vector<Dimension*> dimensions;
  for (Declaration& value : values) {
    if (!value.shape) continue;
    for (Dimension& each : *value.shape) {
      if (!each.name.empty()) dimensions.push_back(&each);
    }
  }
  return dimensions;
}

/// An output may bear the name of an input's dimension without having its size.
void fix_outputs(const Editor& editor) {
  const Facts facts(editor);
  for (Declaration& output : editor.graph().outputs) {
    const auto& shape = facts[output.name].shape;
    if (!shape || !output.shape || shape->size() != output.shape->size()) continue;
    const Sizes& sizes = *shape;
    std::vector<Dimension>& declared = *output.shape;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i].is_known()) declared[i] = {.size = sizes[i].factor};
    }
  }
}

}  // namespace

void fix_dimensions(Document& document, const std::map<std::string, std::int64_t>& sizes) {
  Graph& graph = document.graph;
  std::vector<std::string> known;
  for (const Dimension* each : named_dimensions(graph.inputs)) {
    if (std::ranges::count(known, each->name) == 0) known.push_back(each->name);
  }
  for (const auto& [name, size] : sizes) {
    if (std::ranges::count(known, name) > 0) continue;
    throw Error(ErrorCode::invalid_argument, fmt::format("cannot fix the dimension `{}`", name),
                "no input of the model has it", suggest(name, known));
  }
  for (Dimension* each : named_dimensions(graph.inputs)) {
    if (sizes.contains(each->name)) *each = {.size = sizes.at(each->name)};
  }
  edit_main(document, fix_outputs);
}

}  // namespace ortune
