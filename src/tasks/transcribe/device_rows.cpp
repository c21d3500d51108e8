#include "tasks/transcribe/device_rows.h"

#include <numeric>

#include "base/named.h"
#include "engine/rewritten.h"

namespace ortune {
namespace {

constexpr const char* kMovedFrom = "first";
constexpr const char* kMovedWith = "second";
constexpr const char* kMoved = "moved";

Document graph_of_move(DeviceRows::Move move, DataType type) {
  Document document{.graph = {.name = kMoved}, .opsets = {{"", 13}}};
  Graph& graph = document.graph;
  graph.inputs.push_back({{.name = kMovedFrom, .type = type}});
  graph.outputs.push_back({{.name = kMoved, .type = type}});
  Node node{.op = "Transpose", .outputs = {kMoved}};
  if (move != DeviceRows::Move::transpose) {
    const bool joins = move == DeviceRows::Move::join;
    node.op = joins ? "Concat" : "Gather";
    node.attributes["axis"] = std::int64_t{0};
    graph.inputs.push_back({{.name = kMovedWith, .type = joins ? type : DataType::int32}});
  }
  node.inputs = names_of(graph.inputs);
  graph.nodes.push_back(std::move(node));
  return document;
}

}  // namespace

DeviceRows::DeviceRows(const RoleLoader& loader, std::initializer_list<Use> uses) {
  const EngineOptions options{.providers = parse_providers(loader.providers)};
  for (const Use& use : uses) {
    if (engines_.contains(use)) continue;
    engines_[use] = std::make_unique<Engine>(
        loader.context, loader.runtime, model_of(graph_of_move(use.first, use.second)), options);
  }
}

DeviceTensor DeviceRows::run(Use use, DeviceCall call) const {
  call.kept = {{kMoved}};
  engines_.at(use)->run(call);
  return call.kept[0];
}

// In pairs, so that one graph serves any number of pieces.
DeviceTensor DeviceRows::join(DeviceTensors pieces) const {
  for (std::size_t gap = 1; gap < pieces.size(); gap *= 2) {
    for (std::size_t i = 0; i + gap < pieces.size(); i += 2 * gap) {
      pieces[i] = run({Move::join, pieces[i].type},
                      {.resident = {pieces[i].as(kMovedFrom), pieces[i + gap].as(kMovedWith)}});
      pieces[i + gap] = {};
    }
  }
  return pieces.at(0);
}

DeviceTensor DeviceRows::take(const DeviceTensor& value,
                              const std::vector<std::int32_t>& rows) const {
  std::vector<std::int32_t> all(value.shape.at(0));
  std::iota(all.begin(), all.end(), 0);
  if (rows == all) return value;
  return run({Move::take, value.type},
             {.uploads = {{kMovedWith, tensor_of(rows)}}, .resident = {value.as(kMovedFrom)}})
      .as(value.name);
}

DeviceTensor DeviceRows::transposed(const DeviceTensor& value) const {
  return run({Move::transpose, value.type}, {.resident = {value.as(kMovedFrom)}});
}

DeviceTensor DeviceRows::transposed(const Tensor& value) const {
  return run({Move::transpose, value.type()}, {.uploads = {{kMovedFrom, value}}});
}

}  // namespace ortune
