#include "tasks/tensors/independence.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/clock.h"
#include "base/copy.h"
#include "base/hash.h"
#include "base/named.h"
#include "batch/generate.h"
#include "batch/rows.h"
#include "hardware/machine.h"
#include "ortune/error.h"
#include "ortune/plan.h"
#include "session/engine.h"
#include "store/verdicts.h"
#include "tasks/tensors/distance.h"

namespace ortune {
namespace {

constexpr std::size_t kProbeRows = 4;

bool agree(const Tensors& first, const Tensors& second) {
  return std::ranges::equal(first, second, [](const NamedTensor& a, const NamedTensor& b) {
    return distance(a.tensor, b.tensor).relative_error <= Gate().max_relative_error;
  });
}

/// These operators take one scale from the whole batch, which similar rows would not reveal.
bool quantizes_dynamically(const GraphInfo& graph) {
  return std::ranges::any_of(graph.operators, [](const auto& entry) {
    return entry.first.find("DynamicQuantize") != std::string::npos;
  });
}

template <class T, class Change>
void change_each(const Tensor& tensor, Change change) {
  const auto bytes = tensor.mutable_bytes();
  for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(T)) {
    T value{};
    std::memcpy(&value, &bytes[offset], sizeof(T));
    value = static_cast<T>(change(value));
    std::memcpy(&bytes[offset], &value, sizeof(T));
  }
}

/// Makes the values far larger, or far more negative. Wide integers may be indices, and stay.
void exaggerate(const Tensor& tensor, bool negative) {
  const float factor = negative ? -1000 : 1000;
  const auto scaled = [&](auto value) { return value * factor; };
  const auto set_to = [&](unsigned bits) {
    change_each<std::uint16_t>(tensor, [&](auto) { return bits | (negative ? 0x8000U : 0U); });
  };
  switch (tensor.type()) {
    case DataType::float32: change_each<float>(tensor, scaled); break;
    case DataType::float64: change_each<double>(tensor, scaled); break;
    case DataType::float16: set_to(0x5C00); break;   // 256
    case DataType::bfloat16: set_to(0x4380); break;  // 256
    case DataType::uint8:
      change_each<std::uint8_t>(tensor, [&](auto) { return negative ? 0 : 255; });
      break;
    default: break;
  }
}

/// The same first row, among extreme neighbours.
Tensors with_extreme_neighbours(const GraphInfo& graph, Tensors inputs, bool negative) {
  for (auto& [name, tensor] : inputs) {
    if (!has_batch_axis(*find_named(graph.inputs, name))) continue;
    const Tensor copy(tensor.type(), tensor.shape());
    copy_block(tensor.bytes(), copy.mutable_bytes().begin());
    exaggerate(copy.rows(1, static_cast<std::size_t>(copy.shape()[0]) - 1), negative);
    tensor = copy;
  }
  return inputs;
}

std::optional<double> try_rows(const RunCall& run, const GraphInfo& graph, const Tensors& inputs,
                               std::size_t rows) {
  const Tensors together = run(inputs);
  if (!has_rows(together, rows)) return std::nullopt;
  double fastest = INFINITY;
  for (std::size_t row = 0; row < rows; ++row) {
    const Stopwatch watch;
    const Tensors alone = run(slice_inputs(graph, inputs, row, 1));
    fastest = std::min(fastest, watch.seconds());
    if (!agree(slice_outputs(together, row, 1), alone)) return std::nullopt;
  }
  // Rows that look alike would hide a dependence on, say, the largest value of the batch.
  for (const bool negative : {false, true}) {
    const Tensors pair =
        with_extreme_neighbours(graph, slice_inputs(graph, inputs, 0, 2), negative);
    if (!agree(slice_outputs(together, 0, 1), slice_outputs(run(pair), 0, 1))) {
      return std::nullopt;
    }
  }
  return fastest;
}

}  // namespace

std::optional<double> probe_rows(const RunCall& run, const GraphInfo& graph,
                                 const std::vector<Tensors>& calls) {
  const auto count_rows = [&](const Tensors& call) { return batch_rows(graph, call); };
  const Tensors& call = *std::ranges::max_element(calls, {}, count_rows);
  const std::size_t rows = std::min(count_rows(call), kProbeRows);
  if (rows < 2 || std::ranges::count(calls, 0, count_rows) > 0 || quantizes_dynamically(graph)) {
    return std::nullopt;
  }
  try {
    return try_rows(run, graph, slice_inputs(graph, call, 0, rows), rows);
  } catch (const Error&) {
    return std::nullopt;  // If the whole call is at fault too, running it says so.
  }
}

std::optional<bool> are_rows_independent(const RunCall& run, const GraphInfo& graph,
                                         const Tensors& call) try {
  if (batch_rows(graph, call) == 0) return false;
  const Tensors some = with_rows(graph, call, kProbeRows);
  run(with_rows(graph, call, 1));
  return probe_rows(run, graph, {some}).has_value();
} catch (const Error&) {
  return std::nullopt;
}

std::optional<bool> check_independence(const Context& context, const Runtime& runtime,
                                       const Model& model, const std::function<Tensors()>& sample) {
  constexpr const char* kUnknown = "unknown";
  const auto check = [&]() -> std::string {
    Shapes shapes;
    for (const auto& [name, tensor] : sample()) {
      Shape& shape = shapes[name] = tensor.shape();
      if (has_batch_axis(*find_named(model.info().inputs, name))) shape[0] = kProbeRows;
    }
    const Engine engine(
        context, runtime, model,
        {.settings = {.threads = probe_machine().cores}, .providers = Providers(1)});
    const auto found =
        are_rows_independent([&](const Tensors& call) { return engine.run(call, {}); },
                             model.info(), generate_inputs(model.info(), shapes, kProbeRows));
    if (!found) return kUnknown;
    return *found ? "" : "dependent";
  };
  try {
    Hasher key;
    key.add("rows").add(model.digest());
    for (const ValueInfo& input : model.info().inputs) key.add(describe(input));
    const std::string verdict = kept_verdict(context, key.hex(), check);
    return verdict == kUnknown ? std::nullopt : std::optional(verdict.empty());
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    return std::nullopt;
  }
}

}  // namespace ortune
