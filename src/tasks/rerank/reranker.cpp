#include "ortune/reranker.h"

#include <algorithm>
#include <cmath>

#include "models/bundle_format.h"
#include "tasks/text/pipeline.h"

namespace ortune {
namespace {

/// Finite even where the sigmoid has rounded to 0 or 1.
float logit_of(float probability) {
  const double inside = std::clamp<double>(probability, 1e-38, 1 - 1e-8);
  return static_cast<float>(std::log(inside / (1 - inside)));
}

}  // namespace

struct Reranker::Impl : TextPipeline {
  using TextPipeline::TextPipeline;
};

Reranker::Reranker(const Context& context, const Model& model, const RerankOptions& options,
                   const SessionOptions& session) {
  const Model fixed = with_fixed_dimensions(model, session.ranges);
  impl_ =
      std::make_shared<Impl>(context_for(context, model), fixed,
                             TextSpec::for_scores(fixed, options), options.force_batching, session);
}

std::vector<Ranked> Reranker::score(std::string_view query, std::span<const std::string> documents,
                                    EmbedStats* stats) const {
  require_utf8(query, "the query");
  const TextSpec& spec = impl_->spec();
  std::vector<Ranked> scores;
  scores.reserve(documents.size());
  // The pipeline asks for each document's row once, in order.
  const auto row_for = [&](std::string_view document) {
    TextRow row = spec.pair_row(query, document);
    scores.push_back({.index = scores.size(), .truncated = row.truncated});
    return row;
  };
  const Tensor outputs = impl_->collect(documents, {row_for}, stats);
  for (Ranked& each : scores) {
    const float output = outputs.data<float>()[each.index];
    each.logit = spec.gives_probabilities ? logit_of(output) : output;
    each.score = spec.gives_probabilities ? output : spec.activation.apply(output);
  }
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
  require_utf8(query, "the query");
  require_utf8(document, "the document");
  const TextRow row = impl_->spec().pair_row(query, document);
  if (row.truncated) impl_->spec().limits.allow_cut(TextKind::plain, "the query with the document");
  if (truncated != nullptr) *truncated = row.truncated;
  return row.ids.size();
}

int Reranker::max_tokens() const noexcept { return impl_->spec().max_tokens; }
const Configuration& Reranker::configuration() const noexcept { return impl_->configuration(); }

std::string Reranker::fingerprint() const {
  const TextSpec& spec = impl_->spec();
  const std::string name = spec.gives_probabilities ? "graph" : spec.activation.name;
  return impl_->fingerprint({{"sigmoid", name == "Sigmoid" ? "true" : "false"},
                             {"activation", name == "Sigmoid" || name == "Identity" ? "" : name},
                             {"prompt", spec.first_prompt}});
}

}  // namespace ortune
