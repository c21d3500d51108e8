#include "tasks/transcribe/whisper/branches.h"

#include <algorithm>

namespace ortune {

void take_branch(Graph& graph, bool of_steps) {
  const auto choice = std::ranges::find_if(graph.nodes, [](const Node& node) {
    return node.is("If") && node.input() == "use_cache_branch";
  });
  if (choice == graph.nodes.end()) return;
  const auto branch = std::ranges::find(choice->subgraphs, of_steps ? "then_branch" : "else_branch",
                                        &Subgraph::attribute);
  if (branch == choice->subgraphs.end() || branch->graph.outputs.size() != choice->outputs.size()) {
    return;
  }
  Graph& own = branch->graph;
  for (std::size_t i = 0; i < own.outputs.size(); ++i) {
    if (own.outputs[i].name == choice->outputs[i]) continue;
    own.nodes.push_back(
        {.op = "Identity", .inputs = {own.outputs[i].name}, .outputs = {choice->outputs[i]}});
  }
  graph.initializers.merge(own.initializers);
  graph.nodes.splice(choice, own.nodes);
  graph.nodes.erase(choice);
}

}  // namespace ortune
