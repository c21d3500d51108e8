// TEI's routes that run a model.

#include "server/tei.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/strings.h"

namespace ortune::server {
namespace {

/// Some clients put their options under `parameters`.
Json tei_body(const Incoming& in) {
  Json body = parse_object(in.request.body);
  if (const Json parameters = member(body, "parameters"); parameters.is_object()) {
    body.erase("parameters");
    body.update(parameters);
  }
  return body;
}

Served& tei_model(const Incoming& in, const Json& body, std::vector<ResultKind> results) {
  return find_model(in, text_field(body, "model"), Purpose{InputKind::text, std::move(results)});
}

/// With no items yet. `own` are the route's fields besides those that all have.
Query tei_query(const Json& body, const Words& passed_on, const char* field, Words own) {
  own.insert(own.end(), {field, "model", "truncation_direction"});
  Query query{.parameters = known_fields(body, own, passed_on), .field = field};
  const std::string direction = ascii_lower(text_field(body, "truncation_direction", "right"));
  query.keeps_end = direction == "left";
  require(query.keeps_end || direction == "right", "`truncation_direction` must be left or right",
          "truncation_direction");
  refuse_empty(member(body, field), field);
  return query;
}

/// Answers with a list, in which `write` puts an entry for each of the request's `inputs`.
Inference tei_vectors(const Incoming& in, Served& model, const Json& body, Query query,
                      void (*write)(std::string& json, const Result& result)) {
  query.items = embedding_items(member(body, "inputs"), "inputs",
                                model.service->loaded().max_tokens(), in.options.limits);
  return {&model, std::move(query), [write](const Answer& answer) {
            std::string json = "[";
            for (const Result& each : answer.results) {
              write(json += json.size() > 1 ? "," : "", each);
            }
            return HttpResponse{.body = std::move(json += ']')};
          }};
}

Inference dense_vectors(const Incoming& in, const Json& body, Served& model) {
  Query query =
      tei_query(body, parameters_of(model.spec()), "inputs", {"normalize", "encoding_format"});
  require(text_field(body, "encoding_format", "float") == "float",
          "`encoding_format` must be float; /v1/embeddings has base64", "encoding_format");
  query.parameters[kUnitLength] = flag_field(body, "normalize", true);
  return tei_vectors(in, model, body, std::move(query),
                     [](std::string& json, const Result& result) {
                       append_numbers(json, std::get<Embedding>(result));
                     });
}

Inference token_vectors(const Incoming& in, const Json& body, Served& model) {
  Inference work = tei_vectors(
      in, model, body, tei_query(body, {"input_type", "prompt_name", "truncate"}, "inputs", {}),
      [](std::string& json, const Result& result) {
        const Tensor& vectors = std::get<TokenVectors>(result).vectors;
        json += '[';
        for (std::int64_t row = 0; row < vectors.shape()[0]; ++row) {
          append_numbers(json += row > 0 ? "," : "", vectors.rows(row, 1).data<float>());
        }
        json += ']';
      });
  work.by_token = model.spec().result == ResultKind::embedding;
  return work;
}

Inference sparse_vectors(const Incoming& in, const Json& body, Served& model) {
  return tei_vectors(in, model, body, tei_query(body, parameters_of(model.spec()), "inputs", {}),
                     [](std::string& json, const Result& result) {
                       const auto& vector = std::get<SparseVector>(result);
                       json += '[';
                       for (std::size_t i = 0; i < vector.values.size(); ++i) {
                         json += fmt::format(R"({}{{"index":{},"value":{}}})", i > 0 ? "," : "",
                                             vector.indices[i], vector.values[i]);
                       }
                       json += ']';
                     });
}

/// The strings of a list that is not empty, as items.
void add_texts(const Incoming& in, const Json& list, const std::optional<std::string>& first,
               Query& query) {
  refuse_empty(list, query.field);
  require(list.is_array() && std::ranges::all_of(list, &Json::is_string),
          fmt::format("`{}` must be a list of strings", query.field), query.field);
  check_count(query.items.size() + list.size(), in.options.limits, query.field);
  for (const Json& each : list) query.items.emplace_back(Text{each.get<std::string>(), first});
}

Inference similarities(const Incoming& in, const Json& body) {
  Served& model = tei_model(in, body, {ResultKind::embedding});
  Query query = tei_query(body, parameters_of(model.spec()), "inputs", {});
  query.parameters[kUnitLength] = true;
  const Json& inputs = member(body, "inputs");
  require(member(inputs, "source_sentence").is_string(),
          "`inputs` must have a `source_sentence` and `sentences`", "inputs");
  known_fields(inputs, {"source_sentence", "sentences"});
  query.items.emplace_back(Text{text_field(inputs, "source_sentence")});
  query.field = "sentences";
  add_texts(in, member(inputs, "sentences"), std::nullopt, query);
  query.field = "inputs";  // In errors, the source is the first of them.
  return {&model, std::move(query), [](const Answer& answer) {
            const auto& source = std::get<Embedding>(answer.results[0]);
            std::vector<float> cosines;
            for (const Result& each : std::span(answer.results).subspan(1)) {
              cosines.push_back(static_cast<float>(std::inner_product(
                  source.begin(), source.end(), std::get<Embedding>(each).begin(), 0.0)));
            }
            HttpResponse response;
            append_numbers(response.body, cosines);
            return response;
          }};
}

Inference ranking(const Incoming& in, const Json& body) {
  Served& model = tei_model(in, body, {ResultKind::score});
  Query query =
      tei_query(body, parameters_of(model.spec()), "texts", {"query", "raw_scores", "return_text"});
  add_texts(in, member(body, "texts"), ranking_query(body), query);
  const bool echo = flag_field(body, "return_text", false);
  auto respond = [raw_scores = flag_field(body, "raw_scores", false),
                  echoed = echo ? body.at("texts").get<Words>() : Words()](const Answer& answer) {
    Json ranks = Json::array();
    for (const auto& [index, logit, score] : best_first(answer.results)) {
      ranks.push_back({{"index", index}, {"score", raw_scores ? logit : score}});
      if (!echoed.empty()) ranks.back()["text"] = echoed[index];
    }
    return json_response(ranks);
  };
  return {&model, std::move(query), std::move(respond), echo ? in.request.body.size() : 0};
}

/// TEI reads a list of two strings as one pair, and not as a batch.
Text sequence_of(const Json& given) {
  require(given.is_array() && !given.empty() && given.size() <= 2 &&
              std::ranges::all_of(given, [](const Json& each) { return each.is_string(); }),
          R"(`inputs` must be a string, a pair ["a", "b"], or a batch [["a"], ["b", "c"]])",
          "inputs");
  Text text{given.back().get<std::string>()};
  if (given.size() == 2) text.query = given[0].get<std::string>();
  return text;
}

Json classes_json(const Result& result, bool raw_scores) {
  Json classes = Json::array();
  if (std::holds_alternative<Ranked>(result)) {  // To TEI, a reranker has one class.
    const Relevance only = best_first({&result, 1})[0];
    classes.push_back({{"label", "LABEL_0"}, {"score", raw_scores ? only.logit : only.score}});
    return classes;
  }
  for (const Prediction& each : std::get<Predictions>(result)) {
    classes.push_back({{"label", each.label}, {"score", raw_scores ? each.logit : each.score}});
  }
  return classes;
}

Inference predictions(const Incoming& in, const Json& body, Served& model) {
  Query query = tei_query(body, parameters_of(model.spec()), "inputs", {"raw_scores"});
  if (model.spec().result == ResultKind::classes) {
    query.parameters["top"] = model.service->loaded().width();
  }
  const bool raw_scores = flag_field(body, "raw_scores", false);
  const Json& inputs = member(body, "inputs");
  const bool batch = inputs.is_array() && inputs[0].is_array();
  if (batch) {
    check_count(inputs.size(), in.options.limits, "inputs");
    for (const Json& each : inputs) query.items.emplace_back(sequence_of(each));
  } else {
    query.items.emplace_back(inputs.is_string() ? Text{inputs.get<std::string>()}
                                                : sequence_of(inputs));
  }
  const auto respond = [batch, raw_scores](const Answer& answer) {
    Json lists = Json::array();
    for (const Result& each : answer.results) lists.push_back(classes_json(each, raw_scores));
    return json_response(batch ? lists : lists[0]);
  };
  return {&model, std::move(query), respond};
}

}  // namespace

void refuse_empty(const Json& list, const char* field) {
  if (!list.is_array() || !list.empty()) return;
  throw Refusal(400, fmt::format("`{}` cannot be empty", field), field, Refusal::Flaw::empty);
}

Inference tei_embed(const Incoming& in) {
  const Json body = tei_body(in);
  return dense_vectors(in, body, tei_model(in, body, {ResultKind::embedding}));
}

Inference tei_embed_all(const Incoming& in) {
  const Json body = tei_body(in);
  return token_vectors(in, body,
                       tei_model(in, body, {ResultKind::embedding, ResultKind::token_vectors}));
}

Inference tei_embed_sparse(const Incoming& in) {
  const Json body = tei_body(in);
  return sparse_vectors(in, body, tei_model(in, body, {ResultKind::sparse_vector}));
}

Inference tei_similarity(const Incoming& in) { return similarities(in, tei_body(in)); }

Inference tei_rerank(const Incoming& in) { return ranking(in, tei_body(in)); }

Inference tei_predict(const Incoming& in) {
  const Json body = tei_body(in);
  const auto serves = [&](ResultKind result) {
    return !matching_models(in, text_field(body, "model"), Purpose{InputKind::text, {result}})
                .empty();
  };
  const bool ranks = !serves(ResultKind::classes) && serves(ResultKind::score);
  return predictions(in, body,
                     tei_model(in, body, {ranks ? ResultKind::score : ResultKind::classes}));
}

Inference tei_default(const Incoming& in) {
  const Json body = tei_body(in);
  if (body.contains("texts")) return ranking(in, body);
  if (member(body, "inputs").is_object()) return similarities(in, body);
  Served& model = tei_model(in, body,
                            {ResultKind::embedding, ResultKind::token_vectors,
                             ResultKind::sparse_vector, ResultKind::classes});
  switch (model.spec().result) {
    case ResultKind::embedding: return dense_vectors(in, body, model);
    case ResultKind::token_vectors: return token_vectors(in, body, model);
    case ResultKind::sparse_vector: return sparse_vectors(in, body, model);
    default: return predictions(in, body, model);
  }
}

HttpResponse tei_error(const Refusal& refusal) {
  const char* type = refusal.status >= 500 ? "Backend" : "Validation";
  if (refusal.status == 429) type = "Overloaded";
  if (refusal.status == 503) type = "Unhealthy";
  if (refusal.flaw == Refusal::Flaw::empty) type = "Empty";
  const bool has_too_many = refusal.status == 413 && refusal.field != nullptr;
  const bool is_invalid = refusal.status == 400 && refusal.flaw == Refusal::Flaw::other;
  return json_response({{"error", refusal.what()}, {"error_type", type}},
                       has_too_many || is_invalid ? 422 : refusal.status);
}

void add_tei_headers(const Answered& request, HttpResponse& response) {
  const Account& account = request.account;
  if (!account.compute) return;
  const auto add = [&](const char* name, std::optional<double> seconds) {
    response.headers[name] = std::to_string(std::lround(1000 * seconds.value_or(0)));
  };
  response.headers["X-Compute-Tokens"] = std::to_string(account.tokens);
  add("X-Total-Time", request.seconds);
  add("X-Compute-Time", request.seconds);
  add("X-Tokenization-Time", account.prepare);
  add("X-Queue-Time", account.queue);
  add("X-Inference-Time", account.compute);
}

}  // namespace ortune::server
