#include "graph/gpu/projections.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "graph/kernels/views.h"
#include "graph/passes/qkv.h"

namespace ortune {
namespace {

/// Takes `found` up past the node that gives its input. False if it is not a linear step.
bool step_up(const Matcher& match, const Node& node, Projection& found) {
  const auto for_columns = [&](const auto& change) {
    for (std::size_t i = 0; i < found.columns.size(); ++i) change(i, found.columns[i]);
  };
  if (const auto sum = match.with_vector(&node, "Add")) {
    const auto vector = sum->vector.data<float>();
    for_columns([&](auto i, auto column) { found.bias[i] += found.scales[i] * vector[column]; });
    found.input = sum->value;
  } else if (const auto product = match.with_vector(&node, "Mul")) {
    const auto vector = product->vector.data<float>();
    for_columns([&](auto i, auto column) { found.scales[i] *= vector[column]; });
    found.input = product->value;
  } else if (const auto scaled = match.scaling(&node)) {
    for (float& each : found.scales) each *= static_cast<float>(scaled->number);
    found.input = scaled->value;
  } else if (const auto cut = cut_of(match, found.input);
             cut && !node.is("Gather") &&
             match.is_last_axis(static_cast<int>(cut->axis), cut->input)) {
    for (std::int64_t& column : found.columns) column = cut->start + (column * cut->step);
    found.input = cut->input;
  } else {
    return false;
  }
  return true;
}

}  // namespace

Ints column_range(std::int64_t first, std::int64_t count) {
  Ints columns(count);
  std::iota(columns.begin(), columns.end(), first);
  return columns;
}

std::optional<Projection> projection_of(const Matcher& match, const std::string& value,
                                        std::int64_t width, Ints columns) {
  const std::size_t count = columns.size();
  Projection found{.input = value,
                   .columns = std::move(columns),
                   .scales = std::vector(count, 1.0F),
                   .bias = std::vector(count, 0.0F)};
  while (const Node* node = match.editor.producer(found.input)) {
    // An output has to be computed anyway.
    if (match.editor.is_output(found.input) || width <= 0) break;
    if (node->is_any({"Identity", "Reshape"})) {
      found.input = node->input();
      continue;
    }
    if (match.facts[found.input].width() != width) break;
    if (match.weights(node)) {
      found.input = node->input();
      found.weights = node->input("weights");
      return found;
    }
    if (!step_up(match, *node, found)) break;
    width = match.facts[found.input].width();
  }
  return std::nullopt;
}

std::optional<Projection> token_projection_of(const Matcher& match, const std::string& value,
                                              Ints columns) {
  const Sizes shape = match.facts[value].shape.value_or(Sizes());
  if (shape.size() < 3) return std::nullopt;
  std::int64_t width = 1;
  for (const Size& size : std::span(shape).subspan(2)) width *= size.is_known() ? size.factor : 0;
  auto found = projection_of(match, value, width, std::move(columns));
  if (!found) return std::nullopt;
  const Fact& input = match.facts[found->input];
  if (input.shape == Sizes{shape[0], shape[1], {input.width()}}) return found;
  if (!shape[1].is_known() || shape[1].is(0) || input.width() == 0) return std::nullopt;
  const Ints target{-1, shape[1].factor, input.width()};
  for (const Node* user : match.editor.consumers(found->input)) {
    const auto known = match.editor.constant(user->input(1), DataType::int64);
    if (user->is("Reshape") && known && std::ranges::equal(known->data<std::int64_t>(), target)) {
      found->input = user->output();
      return found;
    }
  }
  const NodeBuilder make{match.editor, found->input + "/tokens"};
  found->input = make.add("Reshape", {found->input, make.list(target)});
  return found;
}

Tensor columns_of(const Tensor& tensor, const Ints& columns) {
  Shape shape = tensor.shape();
  const auto width = static_cast<std::size_t>(std::exchange(shape.back(), std::ssize(columns)));
  Tensor result(tensor.type(), shape);
  const std::size_t size = tensor.bytes().size() / tensor.size();
  std::byte* out = result.mutable_bytes().data();
  const std::byte* in = tensor.bytes().data();
  for (std::size_t row = 0; row < tensor.size() / width; ++row) {
    for (const std::int64_t column : columns) {
      std::memcpy(out, in + (((row * width) + column) * size), size);
      out += size;
    }
  }
  return result;
}

const std::string& ProjectionWriter::weights(const NodeBuilder& make,
                                             const std::vector<Projection>& parts) {
  Key key;
  for (const Projection& part : parts) key.emplace_back(part.weights, part.columns, part.scales);
  std::string& name = made_[key];
  if (!name.empty()) return name;
  std::vector<Tensor> matrices;
  for (const Projection& part : parts) {
    const Tensor all = make.editor.constant(part.weights).value_or(Tensor());
    const auto values = matrices.emplace_back(columns_of(all, part.columns)).mutable_data<float>();
    for (auto row = values.begin(); row != values.end(); row += std::ssize(part.scales)) {
      std::ranges::transform(part.scales, std::span(row, part.scales.size()), row,
                             std::multiplies());
    }
  }
  return name = make.constant(parts.size() == 1 ? matrices[0] : side_by_side(matrices));
}

Node ProjectionWriter::last_node(const NodeBuilder& make, const Projection& projection) {
  Node product{.op = "MatMul", .inputs = {projection.input, weights(make, {projection})}};
  if (std::ranges::count(projection.bias, 0.0F) == std::ssize(projection.bias)) return product;
  return {.op = "Add",
          .inputs = {make.add(std::move(product)), make.constant(tensor_of(projection.bias))}};
}

}  // namespace ortune
