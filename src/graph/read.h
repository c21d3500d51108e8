#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "graph/traits.h"
#include "ortune/graph_info.h"

namespace onnx {
class GraphProto;
class ValueInfoProto;
}  // namespace onnx

namespace ortune {

struct GraphSummary {
  GraphInfo info;  ///< `bytes` counts the graph alone.
  GraphTraits traits;
  /// The least size that each external file must have.
  std::map<std::string, std::uint64_t> external_sizes;
};

/// Describes a serialised model without reading its weights. `name` is for errors.
GraphSummary read_graph(std::string_view name, std::string_view content);

ValueInfo read_value(const onnx::ValueInfoProto& proto);
/// The graph need not hold its weights.
GraphTraits find_traits(const onnx::GraphProto& graph);

}  // namespace ortune
