#include "batch/rows.h"

#include <algorithm>
#include <utility>

#include "base/elements.h"
#include "base/named.h"

namespace ortune {
namespace {

bool can_cut(const Tensor& tensor, std::size_t rows) {
  return is_byte_addressable(tensor.type()) && !tensor.shape().empty() &&
         std::cmp_equal(tensor.shape()[0], rows);
}

}  // namespace

bool has_batch_axis(const ValueInfo& value) {
  return value.kind == ValueInfo::Kind::tensor && value.shape && !value.shape->empty() &&
         !value.shape->front().size;
}

std::size_t batch_rows(const GraphInfo& graph, const Tensors& inputs) {
  std::size_t rows = 0;
  for (const auto& [name, tensor] : inputs) {
    const ValueInfo* declared = find_named(graph.inputs, name);
    if (declared == nullptr) return 0;
    if (!has_batch_axis(*declared)) continue;
    if (tensor.shape().empty()) return 0;
    if (rows == 0) rows = static_cast<std::size_t>(tensor.shape()[0]);
    if (rows == 0 || !can_cut(tensor, rows)) return 0;
  }
  return rows;
}

Tensors slice_inputs(const GraphInfo& graph, const Tensors& inputs, std::size_t first,
                     std::size_t count) {
  Tensors slice = inputs;
  for (auto& [name, tensor] : slice) {
    const ValueInfo* declared = find_named(graph.inputs, name);
    if (declared != nullptr && has_batch_axis(*declared)) tensor = tensor.rows(first, count);
  }
  return slice;
}

Tensors slice_outputs(const Tensors& outputs, std::size_t first, std::size_t count) {
  Tensors slice = outputs;
  for (auto& [name, tensor] : slice) tensor = tensor.rows(first, count);
  return slice;
}

std::size_t bytes_in(const Tensors& call) {
  std::size_t bytes = 0;
  for (const NamedTensor& input : call) bytes += input.tensor.bytes().size();
  return bytes;
}

bool has_rows(const Tensors& outputs, std::size_t rows) {
  return !outputs.empty() && std::ranges::all_of(outputs, [&](const NamedTensor& output) {
    return can_cut(output.tensor, rows);
  });
}

}  // namespace ortune
