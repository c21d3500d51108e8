#include "pipeline/rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/copy.h"
#include "base/elements.h"
#include "base/named.h"
#include "base/strings.h"
#include "graph/ops/operator.h"
#include "ortune/error.h"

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

bool scales_whole_batch(const GraphInfo& graph) {
  return ops::count_nodes(graph, ops::kScalesByBatch) > 0;
}

std::size_t batch_rows(const GraphInfo& graph, const Tensors& inputs) {
  std::size_t rows = 0;
  for (const auto& [name, tensor] : inputs) {
    const ValueInfo* declared = find_named(graph.inputs, name);
    if (declared == nullptr || tensor.size() == 0) return 0;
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
  for (auto& [name, tensor] : slice) tensor = rows_of(tensor, first, count);
  return slice;
}

Tensor rows_of(const Tensor& tensor, std::size_t first, std::size_t count) {
  if (tensor.type() != DataType::string) return tensor.rows(first, count);
  Shape shape = tensor.shape();
  const std::size_t width = tensor.size() / shape[0];
  const auto strings = tensor.strings().subspan(first * width, count * width);
  shape[0] = static_cast<std::int64_t>(count);
  return Tensor::from_strings({strings.begin(), strings.end()}, shape);
}

Tensors with_rows(const GraphInfo& graph, const Tensors& inputs, std::size_t rows,
                  std::size_t first) {
  Tensors result = inputs;
  for (auto& [name, tensor] : result) {
    if (!has_batch_axis(*find_named(graph.inputs, name))) continue;
    const auto all = static_cast<std::size_t>(tensor.shape()[0]);
    std::vector<Tensor> pieces;
    for (std::size_t done = 0; done < rows; done += pieces.back().shape()[0]) {
      const std::size_t start = (first + done) % all;
      pieces.push_back(tensor.rows(start, std::min(all - start, rows - done)));
    }
    tensor = join_rows(pieces);
  }
  return result;
}

bool have_like_rows(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && !a.shape().empty() && !b.shape().empty() &&
         std::ranges::equal(std::span(a.shape()).subspan(1), std::span(b.shape()).subspan(1));
}

bool are_equal(const Tensor& a, const Tensor& b) {
  if (a.type() != b.type() || a.shape() != b.shape()) return false;
  return a.type() == DataType::string ? std::ranges::equal(a.strings(), b.strings())
                                      : text_of(a.bytes()) == text_of(b.bytes());
}

Tensor join_rows(const std::vector<Tensor>& pieces) {
  if (pieces.size() == 1) return pieces[0];
  Shape shape = pieces[0].shape();
  for (const Tensor& piece : std::span(pieces).subspan(1)) {
    if (!have_like_rows(pieces[0], piece)) {
      throw Error(ErrorCode::runtime, "the parts of a call cannot be joined",
                  fmt::format("their shapes are {} and {}", to_string(pieces[0].shape()),
                              to_string(piece.shape())),
                  "let it run whole: raise the largest batch or bucket");
    }
    shape[0] += piece.shape()[0];
  }
  if (pieces[0].type() == DataType::string) {
    std::vector<std::string> strings;
    for (const Tensor& piece : pieces) {
      std::ranges::copy(piece.strings(), std::back_inserter(strings));
    }
    return Tensor::from_strings(std::move(strings), shape);
  }
  Tensor joined(pieces[0].type(), shape);
  auto end = joined.mutable_bytes().begin();
  for (const Tensor& piece : pieces) end = copy_block(piece.bytes(), end);
  return joined;
}

Tensors join_rows(const std::vector<Tensors>& parts) {
  Tensors joined = parts[0];
  for (std::size_t i = 0; parts.size() > 1 && i < joined.size(); ++i) {
    std::vector<Tensor> pieces(parts.size());
    std::ranges::transform(parts, pieces.begin(),
                           [i](const Tensors& part) { return part.at(i).tensor; });
    joined[i].tensor = join_rows(pieces);
  }
  return joined;
}

void copy_outputs(const Tensors& results, const Tensors& buffers) {
  for (const auto& [name, buffer] : buffers) {
    const NamedTensor* found = find_named(results, name);
    if (found == nullptr || found->tensor.type() != buffer.type() ||
        found->tensor.shape() != buffer.shape() || buffer.type() == DataType::string) {
      throw Error(ErrorCode::invalid_input, fmt::format("the buffer for `{}` does not fit", name),
                  found == nullptr
                      ? "the model has no such output"
                      : fmt::format("the result is {} {}", to_string(found->tensor.type()),
                                    to_string(found->tensor.shape())),
                  "pass a tensor of the result's name, type and shape, or have it allocated");
    }
    copy_block(found->tensor.bytes(), buffer.mutable_bytes().begin());
  }
}

std::size_t memory_of(const Tensors& tensors) {
  std::size_t bytes = 0;
  for (const auto& [name, tensor] : tensors) {
    bytes += tensor.bytes().size();
    if (tensor.type() != DataType::string) continue;
    for (const std::string& text : tensor.strings()) bytes += text.size();
  }
  return bytes;
}

bool has_rows(const Tensors& outputs, std::size_t rows) {
  return !outputs.empty() && std::ranges::all_of(outputs, [&](const NamedTensor& output) {
    return can_cut(output.tensor, rows);
  });
}

}  // namespace ortune
