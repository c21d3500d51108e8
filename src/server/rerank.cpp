#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/apis.h"

namespace ortune::server {
namespace {

/// Cohere has fields that select part of a document. They are accepted only if they select all of
/// it.
void check_whole_documents(const Json& body, std::size_t most_tokens) {
  const Json& fields = member(body, "rank_fields");
  require(fields.is_null() || fields == Json::array({"text"}),
          "only a document's `text` is ranked; join the `rank_fields` into it", "rank_fields");
  require(count_field(body, "max_chunks_per_doc", 1) == 1,
          "documents are not split, so `max_chunks_per_doc` must be 1", "max_chunks_per_doc");
  require(count_field(body, "max_tokens_per_doc", most_tokens) >= most_tokens,
          fmt::format("`max_tokens_per_doc` cannot be under the model's {}; start the server with "
                      "`--max-tokens` instead",
                      most_tokens),
          "max_tokens_per_doc");
}

/// `echoed` holds the documents, or is empty if the response leaves them out.
Json best_results(const std::vector<Result>& scores, std::size_t top, const Words& echoed) {
  const auto logit_of = [&](std::size_t i) { return std::get<Ranked>(scores[i]).logit; };
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, logit_of);
  Json results = Json::array();
  for (const std::size_t index : std::span(order).first(top)) {
    const double logit = logit_of(index);
    // Clients filter on a score from 0 to 1, whatever activation the model declares.
    results.push_back(
        {{"index", index}, {"relevance_score", 1 / (1 + std::exp(-logit))}, {"logit", logit}});
    if (!echoed.empty()) results.back()["document"] = {{"text", echoed[index]}};
  }
  return results;
}

}  // namespace

Inference rerank(const Incoming& in) {
  constexpr std::size_t kLongestQuery = 16'384;  // It is copied for each document.
  const Json body = parse_object(in.request.body);
  Served& model =
      find_model(in, text_field(body, "model"), Purpose{InputKind::text, ResultKind::score});
  Query pairs{.field = "documents"};
  pairs.parameters =
      known_fields(body,
                   {"model", "query", "documents", "top_n", "return_documents", "rank_fields",
                    "max_chunks_per_doc", "max_tokens_per_doc", "priority", "user"},
                   parameters_of(model.spec()));
  check_whole_documents(body, model.service->loaded().max_tokens());
  const std::string query = text_field(body, "query");
  require(!query.empty() && query.size() <= kLongestQuery,
          fmt::format("`query` must have 1 to {} bytes", kLongestQuery), "query");
  const Json& documents = member(body, "documents");
  require(documents.is_array() && !documents.empty(),
          "`documents` must be a list that is not empty", "documents");
  check_count(documents.size(), in.options.limits, "documents");
  const bool echo = flag_field(body, "return_documents", false);
  Words echoed;
  for (const Json& each : documents) {
    const Json& text = each.is_object() ? member(each, "text") : each;
    require(text.is_string(), "a document must be a string, or an object with a `text`",
            "documents");
    pairs.items.emplace_back(Text{text.get<std::string>(), query});
    if (echo) echoed.push_back(text);
  }
  const std::size_t top = std::min(count_field(body, "top_n", documents.size()), documents.size());

  auto respond = [&model, echoed = std::move(echoed), top](const Answer& answer) {
    return json_response({{"model", model.entry.name},
                          {"fingerprint", answer.fingerprint},
                          {"truncated", answer.truncated},
                          {"results", best_results(answer.results, top, echoed)}});
  };
  return {&model, std::move(pairs), std::move(respond), echo ? in.request.body.size() : 0};
}

}  // namespace ortune::server
