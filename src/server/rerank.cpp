#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/utf8.h"
#include "server/apis.h"

namespace ortune::server {
namespace {

/// These fields of Cohere's select part of a document. They are accepted only if they select all of
/// it.
void check_whole_documents(const Json& body) {
  const Json& fields = member(body, "rank_fields");
  require(fields.is_null() || fields == Json::array({"text"}),
          "only a document's `text` is ranked; join the `rank_fields` into it", "rank_fields");
  require(count_field(body, "max_chunks_per_doc", 1) == 1,
          "documents are not split, so `max_chunks_per_doc` must be 1", "max_chunks_per_doc");
}

/// `text` up to the end of its first `count` tokens.
std::string_view first_tokens(const Task& task, std::string_view text, std::size_t count) {
  // Placing tokens is slow, so it reads little more of a long text than it keeps.
  constexpr std::size_t kMostRead = std::size_t{1} << 20U;
  for (std::size_t length = 8 * (count + 1);; length *= 2) {
    std::size_t end = std::min(length, text.size());
    while (end < text.size() && continues_character(text[end])) ++end;
    const std::vector<PlacedToken> tokens = task.tokenize(text.substr(0, end), false);
    // The last tokens of a piece may not be the whole text's, so they must be well past the cut.
    const bool is_last = end == text.size() || end >= kMostRead;
    if (tokens.size() > count && (is_last || tokens[count].stop < end / 2)) {
      return text.substr(0, tokens[count - 1].stop);
    }
    if (is_last) return text.substr(0, end);
  }
}

}  // namespace

std::string ranking_query(const Json& body) {
  constexpr std::size_t kLongestQuery = 16'384;  // It is copied for each document.
  std::string query = text_field(body, "query");
  require(!query.empty() && query.size() <= kLongestQuery,
          fmt::format("`query` must have 1 to {} bytes", kLongestQuery), "query");
  return query;
}

std::vector<Relevance> best_first(std::span<const Result> results) {
  std::vector<Relevance> order;
  for (const Result& each : results) {
    const double logit = std::get<Ranked>(each).logit;
    order.push_back({order.size(), logit, 1 / (1 + std::exp(-logit))});
  }
  std::ranges::stable_sort(order, std::greater{}, &Relevance::logit);
  return order;
}

Inference rerank(const Incoming& in) {
  const Json body = parse_object(in.request.body);
  Served& model =
      find_model(in, text_field(body, "model"), Purpose{InputKind::text, {ResultKind::score}});
  Query pairs{.field = "documents"};
  pairs.parameters =
      known_fields(body,
                   {"model", "query", "documents", "top_n", "return_documents", "rank_fields",
                    "max_chunks_per_doc", "max_tokens_per_doc", "priority", "user"},
                   parameters_of(model.spec()));
  check_whole_documents(body);
  const std::size_t most_tokens = model.service->loaded().max_tokens();
  const std::size_t kept_tokens = count_field(body, "max_tokens_per_doc", most_tokens);
  require(kept_tokens > 0, "`max_tokens_per_doc` must be 1 or more", "max_tokens_per_doc");
  const std::string query = ranking_query(body);
  const Json& documents = member(body, "documents");
  require(documents.is_array() && !documents.empty(),
          "`documents` must be a list that is not empty", "documents");
  check_count(documents.size(), in.options.limits, "documents");
  const bool echo = flag_field(body, "return_documents", false);
  Words echoed;
  for (const Json& each : documents) {
    const Json& given = each.is_object() ? member(each, "text") : each;
    require(given.is_string(), "a document must be a string, or an object with a `text`",
            "documents");
    std::string_view text = given.get_ref<const std::string&>();
    if (echo) echoed.emplace_back(text);
    if (kept_tokens < most_tokens) text = first_tokens(*model.entry.task, text, kept_tokens);
    pairs.items.emplace_back(Text{std::string(text), query});
  }
  const std::size_t top = std::min(count_field(body, "top_n", documents.size()), documents.size());

  auto respond = [&model, id = in.request.id, echoed = std::move(echoed),
                  top](const Answer& answer) {
    Json results = Json::array();
    for (const auto& [index, logit, score] : best_first(answer.results)) {
      if (results.size() == top) break;
      results.push_back({{"index", index}, {"relevance_score", score}, {"logit", logit}});
      if (!echoed.empty()) results.back()["document"] = {{"text", echoed[index]}};
    }
    return json_response({{"id", id},
                          {"model", model.entry.name},
                          {"fingerprint", answer.fingerprint},
                          {"truncated", answer.truncated},
                          {"results", results}});
  };
  return {&model, std::move(pairs), std::move(respond), echo ? in.request.body.size() : 0};
}

}  // namespace ortune::server
