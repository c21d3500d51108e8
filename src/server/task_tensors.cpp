#include "server/task_tensors.h"

#include <algorithm>

#include "base/copy.h"
#include "base/named.h"
#include "tasks/lists.h"

namespace ortune::server {
namespace {

ValueInfo declare(const char* name, DataType type, std::vector<Dimension> shape,
                  bool optional = false) {
  return {.name = name, .type = type, .shape = std::move(shape), .optional = optional};
}

std::vector<ValueInfo> inputs_of(const TaskSpec& task) {
  const Dimension any;
  const Dimension one{1};
  if (takes(task, InputKind::picture)) return {declare("image", DataType::string, {any})};
  if (takes(task, InputKind::audio)) {
    return {declare("audio", DataType::string, {one}),
            declare("language", DataType::string, {one}, true),
            declare("timestamps", DataType::boolean, {one}, true)};
  }
  if (task.result == ResultKind::embedding) {
    return {declare("text", DataType::string, {any}, true),
            declare("input_ids", DataType::int32, {any, any}, true)};
  }
  const ValueInfo text = declare("text", DataType::string, {any});
  if (task.result == ResultKind::score) return {declare("query", DataType::string, {any}), text};
  return {text};
}

/// A row of `input_ids` ends at its first negative number.
std::vector<Item> tokenized_texts(const Tensor& ids) {
  std::vector<Item> items;
  for (std::int64_t row = 0; row < ids.shape()[0]; ++row) {
    const auto padded = ids.rows(row, 1).data<std::int32_t>();
    const auto end = std::ranges::find_if(padded, [](std::int32_t id) { return id < 0; });
    items.emplace_back(TokenizedText{{padded.begin(), end}, true});
  }
  return items;
}

/// A tensor with one element for each of `values`.
template <class Element, class Values, class Projection = std::identity>
Tensor column(const Values& values, const Shape& shape, Projection projection = {}) {
  if constexpr (std::is_same_v<Element, std::string>) {
    std::vector<std::string> strings(values.size());
    std::ranges::transform(values, strings.begin(), projection);
    return Tensor::from_strings(std::move(strings), shape);
  } else {
    Tensor tensor(kDataTypeOf<Element>, shape);
    std::ranges::transform(
        values, tensor.mutable_data<Element>().begin(),
        [](auto value) { return static_cast<Element>(value); }, projection);
    return tensor;
  }
}

Tensors embedding_tensors(const Answer& answer) {
  const std::int64_t rows = std::ssize(answer.results);
  const Tensor vectors(DataType::float32,
                       {rows, std::ssize(std::get<Embedding>(answer.results[0]))});
  auto end = vectors.mutable_data<float>().begin();
  for (const Result& each : answer.results) end = copy_block(std::get<Embedding>(each), end);
  return {{"embedding", vectors}};
}

Tensors score_tensors(const std::vector<Result>& results) {
  const auto score = [](const Result& each) { return std::get<Ranked>(each).score; };
  const auto logit = [](const Result& each) { return std::get<Ranked>(each).logit; };
  return {{"score", column<float>(results, {std::ssize(results)}, score)},
          {"logit", column<float>(results, {std::ssize(results)}, logit)}};
}

Tensors class_tensors(const std::vector<Result>& results) {
  Predictions all;
  for (const Result& each : results) {
    copy_block(std::get<Predictions>(each), std::back_inserter(all));
  }
  const Shape shape{std::ssize(results), std::ssize(all) / std::ssize(results)};
  return {{"index", column<std::int64_t>(all, shape, &Prediction::index)},
          {"score", column<float>(all, shape, &Prediction::score)},
          {"label", column<std::string>(all, shape, &Prediction::label)}};
}

Tensors transcript_tensors(const Transcript& transcript) {
  const std::span one(&transcript, 1);
  const std::int64_t count = std::ssize(transcript.segments);
  std::vector<double> times;
  for (const Segment& each : transcript.segments) times.insert(times.end(), {each.start, each.end});
  return {{"text", column<std::string>(one, {1}, &Transcript::text)},
          {"language", column<std::string>(one, {1}, &Transcript::language)},
          {"seconds", column<double>(one, {1}, &Transcript::seconds)},
          {"segments", column<std::string>(transcript.segments, {1, count}, &Segment::text)},
          {"times", column<double>(times, {1, count, 2})},
          {"loops", column<std::int64_t>(one, {1}, &Transcript::loops)}};
}

Tensors result_tensors(ResultKind kind, const Answer& answer) {
  switch (kind) {
    case ResultKind::embedding: return embedding_tensors(answer);
    case ResultKind::score: return score_tensors(answer.results);
    case ResultKind::classes: return class_tensors(answer.results);
    case ResultKind::transcript: return transcript_tensors(std::get<Transcript>(answer.results[0]));
    case ResultKind::token_vectors:
    case ResultKind::sparse_vector:
    case ResultKind::detections: return joined_arrays(kind, answer.results, 0);
    case ResultKind::tensors: break;
  }
  return std::get<Tensors>(answer.results[0]);
}

}  // namespace

Signature signature_of(const Service& service) {
  const Task& task = service.loaded().task();
  if (takes(task.spec(), InputKind::tensors)) {
    return {task.model().info().inputs, task.model().info().outputs};
  }
  Signature signature{inputs_of(task.spec())};
  // The outputs are shaped like the sample's, except for the axis that counts items or segments.
  const std::size_t counting_axis = task.spec().result == ResultKind::transcript ? 1 : 0;
  for (const auto& [name, tensor] : tensors_of(task.spec(), service.sample())) {
    std::vector<Dimension> shape;
    for (const std::int64_t size : tensor.shape()) {
      shape.push_back(shape.size() == counting_axis ? Dimension() : Dimension{size});
    }
    signature.outputs.push_back(declare(name.c_str(), tensor.type(), shape));
  }
  return signature;
}

Query query_of(const TaskSpec& task, Tensors inputs, Json parameters) {
  Query query;
  query.parameters = std::move(parameters);
  if (takes(task, InputKind::tensors)) {
    query.items.emplace_back(std::move(inputs));
    return query;
  }
  if (!takes(task, InputKind::text)) {
    for (const std::string& file : inputs[0].tensor.strings()) {
      query.files.push_back({task.inputs[0], file});
    }
    if (const auto* given = find_named(inputs, "language")) {
      query.parameters["language"] = given->tensor.strings()[0];
    }
    if (const auto* given = find_named(inputs, "timestamps")) {
      query.parameters["timestamps"] = given->tensor.data<bool>()[0];
    }
    return query;
  }
  const NamedTensor* queries = find_named(inputs, "query");
  require(queries != nullptr || inputs.size() == 1, "give either `text` or `input_ids`");
  const Tensor& given = inputs.back().tensor;
  if (given.type() != DataType::string) {
    query.field = "input_ids";
    query.items = tokenized_texts(given);
    return query;
  }
  require(inputs[0].tensor.size() == given.size(), "give a `query` for each `text`");
  for (const std::string& text : given.strings()) {
    Text item{text};
    if (queries != nullptr) item.query = queries->tensor.strings()[query.items.size()];
    query.items.emplace_back(std::move(item));
  }
  return query;
}

Tensors tensors_of(const TaskSpec& task, const Answer& answer) {
  Tensors outputs = result_tensors(task.result, answer);
  if (!takes(task, InputKind::text)) return outputs;
  if (is_vector(task.result)) {
    outputs.push_back(
        {"tokens", column<std::int64_t>(answer.tokens, {std::ssize(answer.results)})});
  }
  const Tensor truncated(DataType::boolean, {std::ssize(answer.results)});
  for (const std::size_t index : answer.truncated) truncated.mutable_data<bool>()[index] = true;
  outputs.push_back({"truncated", truncated});
  return outputs;
}

}  // namespace ortune::server
