#include "tasks/text/text_graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/named.h"
#include "base/strings.h"
#include "graph/cache_input.h"
#include "ortune/error.h"
#include "tasks/towers.h"

namespace ortune {
namespace {

constexpr std::array kKnownInputs = {"input_ids", "attention_mask", "token_type_ids",
                                     "position_ids"};

[[noreturn]] void reject(const Model& model, const TextModelKind& kind, std::string cause) {
  throw Error(ErrorCode::invalid_model, fmt::format("`{}` is not a {}", model.name(), kind.noun),
              std::move(cause), "`ortune run` gives any model's own outputs, for texts too");
}

/// The first of the usual names that the graph has; else its first float output of this rank.
std::string find_output(const GraphInfo& graph, std::initializer_list<const char*> usual,
                        std::size_t rank) {
  for (const char* name : usual) {
    if (find_named(graph.outputs, name) != nullptr) return name;
  }
  for (const ValueInfo& output : graph.outputs) {
    // A classifier's scores and BERT's pooler have the right shape, but are not embeddings.
    const bool other = output.name.ends_with("logits") || output.name == "pooler_output";
    if (!other && is_floating(output.type) && output.shape && output.shape->size() == rank) {
      return output.name;
    }
  }
  return {};
}

template <class T>
void fill(const Tensor& tensor, std::string_view name, std::span<const EncodedText* const> texts,
          std::int32_t padding_id, int first_position) {
  const auto values = tensor.mutable_data<T>();
  const auto length = static_cast<std::size_t>(tensor.shape()[1]);
  for (std::size_t row = 0; row * length < values.size(); ++row) {
    // Rows beyond the texts, in a graph of fixed size, repeat the last one.
    const EncodedText& text = *texts[std::min(row, texts.size() - 1)];
    const TokenIds& ids = text.ids;
    const auto line = values.subspan(row * length, length);
    if (name == "input_ids") {
      std::fill(std::ranges::copy(ids, line.begin()).out, line.end(), padding_id);
    } else if (name == "attention_mask") {
      std::fill_n(line.begin(), ids.size() - (text.attends_filler ? 0 : text.filler), 1);
    } else if (name == "token_type_ids") {
      std::ranges::copy(text.types, line.begin());
    } else if (name == "position_ids") {
      T position = first_position;
      for (std::size_t i = 0; i < length; ++i) {
        const bool skipped = first_position > 0 && (i >= ids.size() || ids[i] == padding_id);
        line[i] = skipped ? first_position - 1 : position++;
      }
    }
  }
}

/// The declared shape, with the number of texts wherever it is open.
Shape shape_for(const ValueInfo& input, std::int64_t texts) {
  Shape shape;
  for (const Dimension& axis : input.shape.value_or(std::vector<Dimension>())) {
    shape.push_back(axis.size.value_or(texts));
  }
  return shape;
}

}  // namespace

TextGraph::TextGraph(const Model& model, const TextModelKind& expected)
    : kind(expected),
      token_output(find_output(model.info(), {"last_hidden_state", "token_embeddings"}, 3)),
      pooled_output(find_output(model.info(), {"sentence_embedding"}, 2)) {
  const GraphInfo& graph = model.info();
  const ValueInfo* ids = find_named(graph.inputs, "input_ids");
  if (ids == nullptr) {
    reject(
        model, kind,
        fmt::format("it has no input `input_ids`, only {}", quoted_list(names_of(graph.inputs))));
  }
  for (const ValueInfo& input : graph.inputs) {
    const bool is_integer = input.type == DataType::int64 || input.type == DataType::int32;
    if (is_integer && std::ranges::count(kKnownInputs, input.name) > 0) {
      inputs.push_back(input);
    } else if (is_cache_input(input)) {
      caches.push_back(input);
    } else if (is_integer && input.name == "task_id" && !kind.logits) {
      task_input = input;
    } else if (!input.optional && !kind.raw) {
      reject(model, kind,
             fmt::format("it needs the input `{}` ({}), which a text does not give", input.name,
                         describe(input)));
    }
  }
  if (ids->shape && ids->shape->size() == 2) {
    fixed_rows = static_cast<std::size_t>((*ids->shape)[0].size.value_or(0));
    fixed_length = static_cast<std::size_t>((*ids->shape)[1].size.value_or(0));
  }
  if (!kind.raw) choose_outputs(model);
}

void TextGraph::choose_outputs(const Model& model) {
  const GraphInfo& graph = model.info();
  const std::string outputs = quoted_list(names_of(graph.outputs));
  if (kind.logits) {
    const ValueInfo* logits = find_named(graph.outputs, "logits");
    if (logits == nullptr) {
      reject(model, kind, fmt::format("it has no output `logits`, only {}", outputs));
    }
    if (logits->shape && logits->shape->size() == 3) {
      reject(model, kind, "it gives logits for each token, and not for a whole text");
    }
    token_output.clear();
    pooled_output = "logits";
    return;
  }
  // An unnamed matrix beside the hidden states is most likely the pooler.
  if (!token_output.empty() && pooled_output != "sentence_embedding") pooled_output.clear();
  if (std::string tower = tower_output(model); !tower.empty()) pooled_output = std::move(tower);
  if (token_output.empty() && pooled_output.empty()) {
    reject(model, kind, fmt::format("none of its outputs ({}) holds hidden states", outputs));
  }
}

Tensors TextGraph::feed(std::span<const EncodedText* const> texts, std::int32_t padding_id,
                        std::size_t least_length) const {
  std::size_t length = fixed_length > 0 ? fixed_length : std::max<std::size_t>(least_length, 1);
  for (const EncodedText* text : texts) length = std::max(length, text->ids.size());
  const Shape shape{static_cast<std::int64_t>(std::max(texts.size(), fixed_rows)),
                    static_cast<std::int64_t>(length)};
  Tensors tensors;
  for (const ValueInfo& input : inputs) {
    const Tensor tensor(input.type, shape);
    if (input.type == DataType::int64) {
      fill<std::int64_t>(tensor, input.name, texts, padding_id, first_position);
    } else {
      fill<std::int32_t>(tensor, input.name, texts, padding_id, first_position);
    }
    tensors.push_back({input.name, tensor});
  }
  for (const ValueInfo& cache : caches) {
    Shape empty = shape_for(cache, shape[0]);
    empty.at(2) = 0;
    tensors.push_back({cache.name, Tensor(cache.type, empty)});
  }
  if (task_input) {
    const Tensor ids(task_input->type, shape_for(*task_input, shape[0]));
    if (ids.type() == DataType::int64) {
      std::ranges::fill(ids.mutable_data<std::int64_t>(), task_id);
    } else {
      std::ranges::fill(ids.mutable_data<std::int32_t>(), task_id);
    }
    tensors.push_back({task_input->name, ids});
  }
  return tensors;
}

}  // namespace ortune
