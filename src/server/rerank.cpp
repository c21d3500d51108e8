#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "server/apis.h"

namespace ortune::server {

Inference rerank(Models& models, const HttpRequest& request, const Limits& limits) {
  constexpr std::size_t kLongestQuery = 16'384;  // It is copied for each document.
  const Document body = parse_object(request.body);
  Served& model = find_model(models, text_field(body, "model"), "rerank");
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

  const auto respond = [&model, given, top, echo](const Tensors& outputs) {
    std::vector<std::size_t> order(given.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{},
                             [&](std::size_t i) { return outputs[1].tensor.data<float>()[i]; });
    Document results = Document::array();
    for (const std::size_t index : std::span(order).first(top)) {
      results.push_back(
          {{"index", index}, {"relevance_score", outputs[0].tensor.data<float>()[index]}});
      if (echo) results.back()["document"] = {{"text", given.strings()[index]}};
    }
    return HttpResponse{.body = json_of({{"model", model.entry.name}, {"results", results}})};
  };
  return {
      model,
      {{"query", Tensor::from_strings(std::vector(given.size(), query), shape)}, {"text", given}},
      respond};
}

}  // namespace ortune::server
