#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/apis.h"

namespace ortune::server {
namespace {

/// Cohere's fields that choose what is read of a document are taken only where they change nothing.
void check_reading(const Document& body, std::size_t most_tokens) {
  const Document& fields = field_of(body, "rank_fields");
  require(fields.is_null() || fields == Document::array({"text"}),
          "only a document's `text` is ranked; join the `rank_fields` into it", "rank_fields");
  require(count_field(body, "max_chunks_per_doc", 1) == 1,
          "documents are not split, so `max_chunks_per_doc` must be 1", "max_chunks_per_doc");
  require(count_field(body, "max_tokens_per_doc", most_tokens) >= most_tokens,
          fmt::format("`max_tokens_per_doc` cannot be under the model's {}; start the server with "
                      "`--max-tokens` instead",
                      most_tokens),
          "max_tokens_per_doc");
}

Document best_results(const Tensor& logits, std::size_t top) {
  const auto values = logits.data<float>();
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return values[i]; });
  Document results = Document::array();
  for (const std::size_t index : std::span(order).first(top)) {
    const double logit = values[index];
    // Clients filter on a score from 0 to 1, whatever activation the model declares.
    results.push_back(
        {{"index", index}, {"relevance_score", 1 / (1 + std::exp(-logit))}, {"logit", logit}});
  }
  return results;
}

}  // namespace

Inference rerank(Models& models, const HttpRequest& request, const Limits& limits) {
  constexpr std::size_t kLongestQuery = 16'384;  // It is copied for each document.
  const Document body = parse_object(request.body);
  Served& model = find_model(models, text_field(body, "model"), "rerank");
  Document parameters =
      known_fields(body,
                   {"model", "query", "documents", "top_n", "return_documents", "rank_fields",
                    "max_chunks_per_doc", "max_tokens_per_doc", "priority", "user"},
                   model.service.parameters);
  check_reading(body, model.service.most_tokens);
  const std::string query = text_field(body, "query");
  require(!query.empty() && query.size() <= kLongestQuery,
          fmt::format("`query` must have 1 to {} bytes", kLongestQuery), "query");
  const Document& documents = field_of(body, "documents");
  require(documents.is_array() && !documents.empty(),
          "`documents` must be a list that is not empty", "documents");
  check_count(documents.size(), limits, "documents");
  std::vector<std::string> texts;
  for (const Document& each : documents) {
    const Document& text = each.is_object() ? field_of(each, "text") : each;
    require(text.is_string(), "a document must be a string, or an object with a `text`",
            "documents");
    texts.push_back(text);
  }
  const std::size_t top = std::min(count_field(body, "top_n", texts.size()), texts.size());
  const bool echo = flag_field(body, "return_documents", false);
  const Shape shape{std::ssize(texts)};
  const Tensor given = Tensor::from_strings(std::move(texts), shape);

  const auto respond = [&model, given, top, echo](const Answer& answer) {
    Document results = best_results(answer.outputs[1].tensor, top);
    for (Document& each : results) {
      if (echo) each["document"] = {{"text", given.strings()[each["index"].get<std::size_t>()]}};
    }
    return HttpResponse{.body = json_of({{"model", model.entry.name},
                                         {"fingerprint", answer.fingerprint},
                                         {"truncated", true_indices(answer.outputs[2].tensor)},
                                         {"results", std::move(results)}})};
  };
  Call call{.parameters = std::move(parameters), .field = "documents"};
  call.inputs.push_back({"query", Tensor::from_strings(std::vector(given.size(), query), shape)});
  call.inputs.push_back({"text", given});
  return {&model, std::move(call), respond, echo ? request.body.size() : 0};
}

}  // namespace ortune::server
