#include "engine/profile.h"

#include <algorithm>
#include <utility>

#include "base/json.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "providers/list.h"

namespace ortune {
namespace {

/// The lists look like `[{"int64": [2]}, {"float": [1, 384]}]`.
bool is_shape_sized(const Json& tensors) {
  constexpr int kMostElements = 16;
  return tensors.is_array() && std::ranges::all_of(tensors, [](const Json& tensor) {
           return std::ranges::all_of(tensor, [](const Json& shape) {
             return shape.empty() || (shape.size() == 1 && shape[0] <= kMostElements);
           });
         });
}

NodeRun read_node(std::string name, const Json& event) {
  const Json& details = event.at("args");
  NodeRun node{.name = std::move(name),
               .op = details.value("op_name", ""),
               .provider = provider_named(details.value("provider", "")),
               .seconds = event.at("dur").get<double>() / 1e6,
               .bytes = parse_integer<std::uint64_t>(details.value("output_size", "")).value_or(0)};
  const Json& inputs = member(details, "input_type_shape");
  for (const Json& tensor : inputs) {
    for (const auto& entry : tensor.items()) {
      if (std::ranges::count(node.types, entry.key()) == 0) node.types.push_back(entry.key());
    }
  }
  node.shape_sized =
      node.op == "Shape" || node.op == "Size" ||
      (is_shape_sized(inputs) && is_shape_sized(member(details, "output_type_shape")));
  return node;
}

/// The time of an If, a Loop or a Scan includes that of the nodes inside it, which end before it.
void subtract_inner(NodeRun& outer, double start, const std::vector<double>& starts,
                    const std::vector<NodeRun>& nodes) {
  if (outer.op != "If" && outer.op != "Loop" && outer.op != "Scan") return;
  for (std::size_t i = nodes.size(); i > 0 && starts[i - 1] >= start; --i) {
    outer.seconds -= nodes[i - 1].seconds + nodes[i - 1].gap;
  }
  outer.seconds = std::max(0.0, outer.seconds);
}

}  // namespace

std::vector<CallProfile> parse_profile(std::string_view text) try {
  constexpr std::string_view kSuffix = "_kernel_time";
  std::vector<CallProfile> calls;
  std::vector<NodeRun> nodes;
  std::vector<double> starts;
  double last_end = 0;
  // An event is written when it ends, so a call's event follows those of its nodes.
  for (const Json& event : parse_json(text)) {
    const std::string name = event.value("name", "");
    if (name == "model_run") {
      calls.push_back({std::exchange(nodes, {}), event.at("dur").get<double>() / 1e6});
      starts.clear();
    }
    if (member(event, "cat") != "Node" || !name.ends_with(kSuffix)) continue;
    NodeRun node = read_node(name.substr(0, name.size() - kSuffix.size()), event);
    const double start = event.at("ts");
    if (!nodes.empty()) node.gap = std::max(0.0, start - last_end) / 1e6;
    last_end = start + event.at("dur").get<double>();
    subtract_inner(node, start, starts, nodes);
    starts.push_back(start);
    nodes.push_back(std::move(node));
  }
  return calls;
} catch (const Json::exception& error) {
  throw Error(ErrorCode::runtime, "cannot read ONNX Runtime's profile", explain(error),
              "check that TMPDIR has room; a quote in a node's name also corrupts the profile");
}

}  // namespace ortune
