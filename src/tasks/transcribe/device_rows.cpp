#include "tasks/transcribe/device_rows.h"

#include <numeric>

#include "engine/rewritten.h"

namespace ortune {

DeviceRows::DeviceRows(const RoleLoader& loader)
    : context_(loader.context),
      runtime_(loader.runtime),
      options_{.providers = parse_providers(loader.providers)} {}

DeviceTensor DeviceRows::run(Node node, DeviceCall call) const {
  const DataType type =
      call.resident.empty() ? call.uploads.at(0).tensor.type() : call.resident[0].type;
  call.kept = {{"moved"}};
  std::unique_lock lock(mutex_);
  std::unique_ptr<Engine>& engine = engines_[{node.op, type}];
  if (!engine) {
    Document document{.graph = {.name = node.op}, .opsets = {{"", 13}}};
    Graph& graph = document.graph;
    for (const DeviceTensor& each : call.resident) {
      graph.inputs.push_back({{.name = each.name, .type = each.type}});
    }
    for (const auto& [name, tensor] : call.uploads) {
      graph.inputs.push_back({{.name = name, .type = tensor.type()}});
    }
    for (const Declaration& input : graph.inputs) node.inputs.push_back(input.name);
    node.outputs = {call.kept[0].name};
    graph.outputs.push_back({{.name = node.output(), .type = type}});
    graph.nodes.push_back(std::move(node));
    engine = std::make_unique<Engine>(context_, runtime_, model_of(document), options_);
  }
  lock.unlock();
  engine->run(call);
  return call.kept[0];
}

// In pairs, so that one graph serves any number of pieces.
DeviceTensor DeviceRows::join(DeviceTensors pieces) const {
  for (std::size_t gap = 1; gap < pieces.size(); gap *= 2) {
    for (std::size_t i = 0; i + gap < pieces.size(); i += 2 * gap) {
      pieces[i] = run({.op = "Concat", .attributes = {{"axis", std::int64_t{0}}}},
                      {.resident = {pieces[i].as("front"), pieces[i + gap].as("back")}});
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
  return run({.op = "Gather"},
             {.uploads = {{"rows", tensor_of(rows)}}, .resident = {value.as("all")}})
      .as(value.name);
}

DeviceTensor DeviceRows::transposed(const DeviceTensor& value) const {
  return run({.op = "Transpose"}, {.resident = {value.as("all")}});
}

DeviceTensor DeviceRows::transposed(const Tensor& value) const {
  return run({.op = "Transpose"}, {.uploads = {{"all", value}}});
}

}  // namespace ortune
