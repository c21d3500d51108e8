#include "ortune/reranker.h"

#include <algorithm>

#include "tasks/list.h"
#include "tasks/rerank/options.h"
#include "tasks/text/loaded_text.h"

namespace ortune {

Reranker::Reranker(const Context& context, const Model& model, const RerankOptions& options,
                   const SessionOptions& session)
    : impl_(load_as<LoadedText>(rerank_task(), context, model, options, session)) {}

std::vector<Ranked> Reranker::score(std::string_view query, std::span<const std::string> documents,
                                    EmbedStats* stats) const {
  std::vector<Ranked> scores(documents.size());
  impl_->collect(
      impl_->call(OptionValues().with("query", std::string(query))), documents.size(),
      [&](std::size_t i) { return Text{documents[i]}; },
      [&](std::size_t i, const Result& result) { scores[i] = std::get<Ranked>(result); }, stats);
  return scores;
}

std::vector<Ranked> Reranker::rank(std::string_view query, std::span<const std::string> documents,
                                   EmbedStats* stats) const {
  std::vector<Ranked> scores = score(query, documents, stats);
  // By the logit, which still tells documents apart where the sigmoid rounds to 1.
  std::ranges::stable_sort(scores, std::greater{}, &Ranked::logit);
  return scores;
}

std::size_t Reranker::count_tokens(std::string_view query, std::string_view document,
                                   bool* truncated) const {
  const EncodedText pair =
      impl_->tokenize(document, std::string(query), std::nullopt, impl_->text().call);
  if (truncated != nullptr) *truncated = pair.truncated;
  return pair.ids.size();
}

int Reranker::max_tokens() const noexcept { return impl_->text().max_tokens; }
const Configuration& Reranker::configuration() const noexcept { return impl_->configuration(); }
std::string Reranker::fingerprint() const { return impl_->call({}).fingerprint(); }

}  // namespace ortune
