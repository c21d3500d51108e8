#include "tasks/lists.h"

#include "graph/graph.h"
#include "pipeline/rows.h"

namespace ortune {
namespace {

Tensors detection_arrays(const Detections& objects) {
  Ints indices;
  std::vector<float> scores;
  std::vector<float> boxes;
  std::vector<std::string> labels;
  for (const Detection& each : objects) {
    indices.push_back(static_cast<std::int64_t>(each.index));
    scores.push_back(each.score);
    boxes.insert(boxes.end(), each.box.begin(), each.box.end());
    labels.push_back(each.label);
  }
  const std::int64_t count = std::ssize(objects);
  return {{"index", tensor_of(indices)},
          {"score", tensor_of(scores)},
          {"box", tensor_of(boxes, {count, 4})},
          {"label", Tensor::from_strings(std::move(labels), {count})}};
}

Result empty_list(ResultKind kind, std::size_t width) {
  if (kind == ResultKind::sparse_vector) return SparseVector();
  if (kind == ResultKind::detections) return Detections();
  return TokenVectors{Tensor(DataType::float32, {0, static_cast<std::int64_t>(width)})};
}

}  // namespace

Tensors arrays_of(const Result& result) {
  if (const auto* tokens = std::get_if<TokenVectors>(&result)) {
    return {{"vectors", tokens->vectors}};
  }
  if (const auto* sparse = std::get_if<SparseVector>(&result)) {
    return {{"indices", tensor_of(sparse->indices)}, {"values", tensor_of(sparse->values)}};
  }
  const auto* objects = std::get_if<Detections>(&result);
  return objects != nullptr ? detection_arrays(*objects) : Tensors();
}

Tensors joined_arrays(ResultKind kind, std::span<const Result> results, std::size_t width) {
  std::vector<Tensors> parts;
  Ints offsets{0};
  for (const Result& each : results) {
    offsets.push_back(offsets.back() + parts.emplace_back(arrays_of(each)).at(0).tensor.shape()[0]);
  }
  Tensors arrays = parts.empty() ? arrays_of(empty_list(kind, width)) : join_rows(parts);
  arrays.push_back({"offsets", tensor_of(offsets)});
  return arrays;
}

}  // namespace ortune
