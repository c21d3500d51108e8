// ONNX Runtime grows a partition until only nodes that wait for the CPU are left. So a node on the
// CPU costs a partition only if it lies between two that CoreML takes.

#include <algorithm>
#include <list>
#include <map>
#include <ranges>

#include "graph/ops/operator.h"
#include "graph/portable/coreml_rules.h"
#include "graph/portable/steps.h"

namespace ortune {
namespace {

struct PlacedNode {
  const Node* node = nullptr;
  std::string objection;
  std::vector<PlacedNode*> sources;
  int partition = 0;  ///< For a node on the CPU, the first that can use its results.
  bool after_coreml = false;
  bool before_coreml = false;
};

/// The nodes that are left once constants are folded, in order.
std::list<PlacedNode> place_nodes(const CoreMlRules& rules) {
  std::list<PlacedNode> placed;
  std::map<std::string, PlacedNode*> makers;
  for (const Node* node : rules.match.editor.nodes()) {
    if (rules.is_fixed(node->output()) && !node->output().empty()) continue;
    PlacedNode& own = placed.emplace_back(PlacedNode{node, rules.objection(*node)});
    std::vector<std::string> uses = captured_by(*node);
    uses.insert(uses.end(), node->inputs.begin(), node->inputs.end());
    for (const std::string& name : uses) {
      if (name.empty() || !makers.contains(name)) continue;
      const PlacedNode& source = *own.sources.emplace_back(makers.at(name));
      const bool leaves = source.objection.empty() && !own.objection.empty();
      own.partition = std::max(own.partition, source.partition + (leaves ? 1 : 0));
    }
    for (const std::string& name : node->outputs) makers[name] = &own;
  }
  return placed;
}

bool is_heavy(const Node& node) {
  return node.is_any({"Conv", "ConvTranspose", "Gemm", "GRU", "LSTM", "MatMul"}) ||
         !node.subgraphs.empty() || ops::of(node).is(ops::kMaySaturate);
}

FusionReport report_partitions(const CoreMlRules& rules) {
  std::list<PlacedNode> placed = place_nodes(rules);
  std::set<int> partitions;
  for (const PlacedNode& each : placed) {
    if (each.objection.empty() && !CoreMlRules::is_trivial(*each.node)) {
      partitions.insert(each.partition);
    }
  }
  const auto on_coreml = [&](const PlacedNode& each) {
    return each.objection.empty() && partitions.contains(each.partition);
  };
  for (PlacedNode& each : placed) {
    each.after_coreml = std::ranges::any_of(each.sources, [&](const PlacedNode* source) {
      return source->after_coreml || on_coreml(*source);
    });
  }
  for (const PlacedNode& each : std::views::reverse(placed)) {
    for (PlacedNode* source : each.sources) {
      source->before_coreml |= each.before_coreml || on_coreml(each);
    }
  }
  FusionReport report{.pattern = "partition", .matched = partitions.size()};
  for (const PlacedNode& each : placed) {
    if ((each.after_coreml && each.before_coreml) || is_heavy(*each.node)) {
      MatchResult::miss(each.objection).add_to(report, each.node->output());
    }
  }
  return report;
}

}  // namespace

FusionReport check_for_coreml(Document& document) {
  FusionReport report;
  edit_main(document, [&](Editor& editor) {
    const Matcher match(editor);
    report = report_partitions(CoreMlRules(match));
  });
  return report;
}

}  // namespace ortune
