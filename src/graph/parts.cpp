#include "graph/parts.h"

#include <map>

#include "base/named.h"
#include "graph/editor.h"
#include "graph/observe.h"

namespace ortune {

std::set<std::string> border_of(const Document& document, const std::set<std::string>& side,
                                const std::string& output) {
  constexpr unsigned kOwn = 1;
  constexpr unsigned kOther = 2;
  const Document needed = graph_part(document, {}, {output});
  std::map<std::string, unsigned> sources;
  for (const Declaration& input : needed.graph.inputs) {
    sources[input.name] = side.contains(input.name) ? kOwn : kOther;
  }
  std::set<std::string> border;
  for (const Node& node : needed.graph.nodes) {
    std::vector<std::string> used = captured_by(node);
    used.insert(used.end(), node.inputs.begin(), node.inputs.end());
    std::erase(used, "");
    unsigned all = 0;
    for (const std::string& value : used) all |= sources[value];
    for (const std::string& value : node.outputs) sources[value] = all;
    for (const std::string& value : used) {
      if (all != kOwn && sources[value] == kOwn) border.insert(value);
    }
  }
  return border;
}

Document graph_part(Document document, const std::vector<ValueInfo>& starts,
                    const std::vector<std::string>& outputs) {
  document = exposing(std::move(document), outputs);
  document.graph.values.clear();
  edit_main(document, [&](Editor& editor) {
    std::vector<Declaration>& inputs = editor.graph().inputs;
    for (const ValueInfo& start : starts) {
      if (Node* source = editor.producer(start.name)) editor.remove(*source);
      if (find_named(inputs, start.name) == nullptr) inputs.push_back({start});
    }
    editor.tidy();
    std::erase_if(inputs, [&](const Declaration& each) { return !editor.is_needed(each.name); });
  });
  return document;
}

}  // namespace ortune
