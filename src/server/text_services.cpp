#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

#include "ortune/embedder.h"
#include "ortune/error.h"
#include "ortune/reranker.h"
#include "server/service.h"

namespace ortune::server {
namespace {

using TokenIds = std::vector<std::int32_t>;

/// A batch is measured in tokens: what the model takes in one call, or else about as many as
/// 32 queries have. A longer batch would be no faster, and others would wait for it.
BatcherOptions by_tokens(BatcherOptions options, const Settings& settings) {
  constexpr std::size_t kQueryTokens = 32;
  const auto rows = std::max<std::size_t>(
      {32, options.max_batch, static_cast<std::size_t>(settings.batch_tokens) / kQueryTokens});
  if (options.max_batch == 0) options.max_batch = rows;
  options.max_cost = rows * kQueryTokens;
  options.streams = settings.streams;
  return options;
}

/// Each request decides for itself what becomes of a long text.
EmbedOptions truncating(EmbedOptions options) {
  options.truncate = true;
  return options;
}

/// The name of a call's row, as its client knows it.
std::string row_name(const Call& call, std::size_t row) {
  return fmt::format("{}[{}]", call.field != nullptr ? call.field : call.inputs.back().name, row);
}

/// Gives each row its cost, and the job the output `truncated`. `count` tokenizes a row.
Job measure_rows(const Call& call, std::size_t rows, bool truncate,
                 const std::function<std::size_t(std::size_t row, bool& cut)>& count) {
  truncate = flag_field(call.parameters, "truncate", truncate);
  const Tensor truncated(DataType::boolean, {static_cast<std::int64_t>(rows)});
  Job job{.finish = [truncated](Tensors& outputs) { outputs.push_back({"truncated", truncated}); }};
  for (std::size_t row = 0; bool& cut : truncated.mutable_data<bool>()) {
    try {
      job.request.costs.push_back(count(row, cut));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_input) throw;
      throw Refusal(400, fmt::format("{}: {}", row_name(call, row), error.what()), call.field);
    }
    if (cut && !truncate) {
      throw Refusal(400,
                    fmt::format("{} is longer than the model's {} tokens, and `truncate` is false",
                                row_name(call, row), job.request.costs.back()),
                    call.field);
    }
    job.truncated += cut ? 1 : 0;
    ++row;
  }
  return job;
}

/// One model with each of the prompts that requests have asked for.
class Prompted {
 public:
  struct View {
    Embedder embedder;
    std::string fingerprint;
    std::int32_t number = 0;
  };

  explicit Prompted(Embedder embedder) : embedder_(std::move(embedder)) {}

  const View& chosen_by(const Document& parameters) {
    const std::pair key{kind_of(text_field(parameters, "input_type")),
                        text_field(parameters, "prompt_name")};
    const std::scoped_lock lock(mutex_);
    if (const auto known = by_choice_.find(key); known != by_choice_.end()) return *known->second;
    Embedder embedder = key.first ? embedder_.as(*key.first) : embedder_;
    try {
      if (!key.second.empty()) embedder = embedder.with_prompt(key.second);
    } catch (const Error& error) {
      throw Refusal(400, fmt::format("{:.1000}", error.what()), "prompt_name");
    }
    views_.push_back({embedder, embedder.fingerprint(), static_cast<std::int32_t>(views_.size())});
    return *(by_choice_[key] = &views_.back());
  }

  const Embedder& numbered(std::int32_t number) {
    const std::scoped_lock lock(mutex_);
    return views_.at(number).embedder;
  }

 private:
  /// In the words of Voyage, NVIDIA and Cohere.
  static std::optional<TextKind> kind_of(const std::string& type) {
    if (type.empty()) return std::nullopt;
    if (type == "query" || type == "search_query") return TextKind::query;
    require(type == "document" || type == "passage" || type == "search_document",
            "`input_type` must be query or document; `prompt_name` chooses any other prompt",
            "input_type");
    return TextKind::document;
  }

  Embedder embedder_;
  std::mutex mutex_;
  std::deque<View> views_;
  std::map<std::pair<std::optional<TextKind>, std::string>, const View*> by_choice_;
};

/// A row of `input_ids` ends at its first negative number.
TokenIds given_ids(const Embedder& embedder, const Call& call, std::size_t row) {
  const auto padded = call.inputs[0].tensor.rows(row, 1).data<std::int32_t>();
  TokenIds ids(padded.begin(), std::ranges::find_if(padded, [](auto id) { return id < 0; }));
  const auto refusal = [&](std::string_view why) {
    return Refusal(400, fmt::format("{}: {}; {}", row_name(call, row), why, kSendText), call.field);
  };
  try {
    embedder.check_tokens(ids);
  } catch (const Error& error) {
    throw refusal(error.message() + ": " + error.cause());
  }
  if (!embedder.prompt().empty()) throw refusal("the prompt cannot be put before token ids");
  return ids;
}

Tensor shortened(const Embedder& embedder, const Tensor& vectors, std::size_t dimensions) {
  if (dimensions == embedder.dimensions()) return vectors;
  const Tensor result(DataType::float32,
                      {vectors.shape()[0], static_cast<std::int64_t>(dimensions)});
  for (std::int64_t row = 0; row < vectors.shape()[0]; ++row) {
    std::ranges::copy(embedder.shorten(vectors.rows(row, 1).data<float>(), dimensions),
                      result.rows(row, 1).mutable_data<float>().begin());
  }
  return result;
}

/// The queue gets each row's ids as the bytes of a string, so that rows of any length merge.
Job prepare_embedding(Prompted& prompted, bool truncate, const Call& call) {
  require(call.inputs.size() == 1, "give either `text` or `input_ids`");
  const Prompted::View& view = prompted.chosen_by(call.parameters);
  const Embedder& embedder = view.embedder;
  const std::size_t all = embedder.dimensions();
  const std::size_t dimensions = count_field(call.parameters, "dimensions", all);
  require(dimensions >= 1 && dimensions <= all,
          fmt::format("`dimensions` must be from 1 to {}", all), "dimensions");

  const Tensor& given = call.inputs[0].tensor;
  const Shape shape{given.shape()[0]};
  std::vector<std::string> rows;
  Job job = measure_rows(call, shape[0], truncate, [&](std::size_t row, bool& cut) {
    const TokenIds ids = given.type() == DataType::string
                             ? embedder.tokenize(given.strings()[row], &cut)
                             : given_ids(embedder, call, row);
    rows.emplace_back(reinterpret_cast<const char*>(ids.data()), std::span(ids).size_bytes());
    return ids.size();
  });
  const Tensor views(DataType::int32, shape);
  std::ranges::fill(views.mutable_data<std::int32_t>(), view.number);
  job.request.inputs = {{"ids", Tensor::from_strings(std::move(rows), shape)}, {"view", views}};
  job.fingerprint = view.fingerprint + (dimensions < all ? fmt::format("-{}", dimensions) : "");

  const Tensor tokens(DataType::int64, shape);
  std::ranges::copy(job.request.costs, tokens.mutable_data<std::int64_t>().begin());
  job.finish = [&embedder, dimensions, tokens, rest = std::move(job.finish)](Tensors& outputs) {
    outputs[0].tensor = shortened(embedder, outputs[0].tensor, dimensions);
    outputs.push_back({"tokens", tokens});
    rest(outputs);
  };
  return job;
}

Tensor embed_rows(Prompted& prompted, const Tensors& inputs, std::int64_t width) {
  const auto packed = inputs[0].tensor.strings();
  std::map<std::int32_t, std::vector<std::size_t>> rows_by_view;
  for (std::size_t row = 0; const std::int32_t view : inputs[1].tensor.data<std::int32_t>()) {
    rows_by_view[view].push_back(row++);
  }
  const Tensor result(DataType::float32, {std::ssize(packed), width});
  for (const auto& [view, rows] : rows_by_view) {
    std::vector<TokenIds> ids;
    for (const std::size_t row : rows) {
      TokenIds& own = ids.emplace_back(packed[row].size() / sizeof(std::int32_t));
      packed[row].copy(reinterpret_cast<char*>(own.data()), packed[row].size());
    }
    const Tensor vectors = prompted.numbered(view).embed_tokens(ids);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      std::ranges::copy(vectors.rows(i, 1).data<float>(),
                        result.rows(rows[i], 1).mutable_data<float>().begin());
    }
  }
  return result;
}

Tensors score_pairs(const Reranker& reranker, const Tensors& inputs) {
  const auto queries = inputs[0].tensor.strings();
  const Tensor scores(DataType::float32, {std::ssize(queries)});
  const Tensor logits(DataType::float32, scores.shape());
  for (std::size_t first = 0, end = 0; first < queries.size(); first = end) {
    while (end < queries.size() && queries[end] == queries[first]) ++end;
    const auto texts = inputs[1].tensor.strings().subspan(first, end - first);
    EmbedStats unlogged;  // It is the client who is told of truncation.
    for (const Ranked& each : reranker.score(queries[first], texts, &unlogged)) {
      scores.mutable_data<float>()[first + each.index] = each.score;
      logits.mutable_data<float>()[first + each.index] = each.logit;
    }
  }
  return {{"score", scores}, {"logit", logits}};
}

Job prepare_ranking(const Reranker& reranker, bool truncate, Call call) {
  const auto queries = call.inputs[0].tensor.strings();
  const auto texts = call.inputs[1].tensor.strings();
  require(queries.size() == texts.size(), "give a `query` for each `text`");
  Job job = measure_rows(call, texts.size(), truncate, [&](std::size_t row, bool& cut) {
    return reranker.count_tokens(queries[row], texts[row], &cut);
  });
  job.request.inputs = std::move(call.inputs);
  return job;
}

/// Enough of them to set up every stream.
std::vector<std::string> warm_up_texts() { return {64, "a few words to warm the model up"}; }

}  // namespace

Service embed_service(const Context& context, const ModelEntry& entry, BatcherOptions batching) {
  const Embedder embedder(context, entry.model, truncating(entry.options.embed),
                          entry.options.session);
  std::ignore = embedder.embed(warm_up_texts());
  const auto prompted = std::make_shared<Prompted>(embedder);
  const auto width = static_cast<std::int64_t>(embedder.dimensions());
  const auto compute = [prompted, width](const Tensors& inputs) -> Tensors {
    return {{"embedding", embed_rows(*prompted, inputs, width)}};
  };
  return {.inputs = {declare("text", DataType::string, {kAnySize}, true),
                     declare("input_ids", DataType::int32, {kAnySize, kAnySize}, true)},
          .outputs = {declare("embedding", DataType::float32, {kAnySize, width}),
                      declare("tokens", DataType::int64, {kAnySize}),
                      declare("truncated", DataType::boolean, {kAnySize})},
          .parameters = {"dimensions", "input_type", "prompt_name", "truncate"},
          .configuration = embedder.configuration(),
          .fingerprint = embedder.fingerprint(),
          .most_tokens = static_cast<std::size_t>(embedder.max_tokens()),
          .batcher = Batcher(compute, by_tokens(batching, embedder.configuration().settings)),
          .prepare = [prompted, truncate = entry.options.embed.truncate](
                         const Call& call) { return prepare_embedding(*prompted, truncate, call); },
          .check = [embedder] { std::ignore = embedder.embed("a word"); }};
}

Service rerank_service(const Context& context, const ModelEntry& entry, BatcherOptions batching) {
  const Reranker reranker(context, entry.model,
                          RerankOptions::from(truncating(entry.options.embed)),
                          entry.options.session);
  std::ignore = reranker.score("a query", warm_up_texts());
  const auto compute = [reranker](const Tensors& inputs) { return score_pairs(reranker, inputs); };
  return {
      .inputs = {declare("query", DataType::string, {kAnySize}),
                 declare("text", DataType::string, {kAnySize})},
      .outputs = {declare("score", DataType::float32, {kAnySize}),
                  declare("logit", DataType::float32, {kAnySize}),
                  declare("truncated", DataType::boolean, {kAnySize})},
      .parameters = {"truncate"},
      .configuration = reranker.configuration(),
      .fingerprint = reranker.fingerprint(),
      .most_tokens = static_cast<std::size_t>(reranker.max_tokens()),
      .batcher = Batcher(compute, by_tokens(batching, reranker.configuration().settings)),
      .prepare = [reranker, truncate = entry.options.embed.truncate](
                     Call call) { return prepare_ranking(reranker, truncate, std::move(call)); },
      .check = [reranker] { std::ignore = reranker.score("a", std::vector<std::string>{"b"}); }};
}

}  // namespace ortune::server
