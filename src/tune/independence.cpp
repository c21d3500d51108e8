#include "tune/independence.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/clock.h"
#include "base/named.h"
#include "batch/rows.h"
#include "ortune/error.h"
#include "tune/gate.h"

namespace ortune {
namespace {

constexpr std::size_t kProbeRows = 4;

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
    std::ranges::copy(tensor.bytes(), copy.mutable_bytes().begin());
    exaggerate(copy.rows(1, static_cast<std::size_t>(copy.shape()[0]) - 1), negative);
    tensor = copy;
  }
  return inputs;
}

std::optional<double> try_rows(const Session& session, const GraphInfo& graph,
                               const Tensors& inputs, std::size_t rows) {
  const Tensors together = session.run(inputs);
  if (!has_rows(together, rows)) return std::nullopt;
  double fastest = INFINITY;
  for (std::size_t row = 0; row < rows; ++row) {
    const Stopwatch watch;
    const Tensors alone = session.run(slice_inputs(graph, inputs, row, 1));
    fastest = std::min(fastest, watch.seconds());
    if (!agree(slice_outputs(together, row, 1), alone)) return std::nullopt;
  }
  // Rows that look alike would hide a dependence on, say, the largest value of the batch.
  for (const bool negative : {false, true}) {
    const Tensors pair =
        with_extreme_neighbours(graph, slice_inputs(graph, inputs, 0, 2), negative);
    if (!agree(slice_outputs(together, 0, 1), slice_outputs(session.run(pair), 0, 1))) {
      return std::nullopt;
    }
  }
  return fastest;
}

}  // namespace

std::optional<double> probe_rows(const Session& session, const GraphInfo& graph,
                                 const std::vector<Tensors>& calls) {
  const auto rows_of = [&](const Tensors& call) { return batch_rows(graph, call); };
  const Tensors& call = *std::ranges::max_element(calls, {}, rows_of);
  const std::size_t rows = std::min(rows_of(call), kProbeRows);
  if (rows < 2 || std::ranges::count(calls, 0, rows_of) > 0 || quantizes_dynamically(graph)) {
    return std::nullopt;
  }
  try {
    return try_rows(session, graph, slice_inputs(graph, call, 0, rows), rows);
  } catch (const Error&) {
    return std::nullopt;  // If the whole call is at fault too, running it says so.
  }
}

}  // namespace ortune
