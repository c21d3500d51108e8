#include "ortune/reranker.h"

#include <algorithm>
#include <cmath>

#include "models/bundle_format.h"
#include "models/side_files.h"
#include "tasks/text/pipeline.h"

namespace ortune {
namespace {

/// Releases of sentence-transformers keep the activation in three places.
bool wants_sigmoid(const ModelFiles& files) {
  const Json newest =
      with_side_file(files, "config_sentence_transformers.json",
                     [](const Json& config) { return member(config, "activation_fn"); });
  return with_side_file(files, "config.json", [&](const Json& config) {
    for (const Json* name :
         {&newest, &member(member(config, "sentence_transformers"), "activation_fn"),
          &member(config, "sbert_ce_default_activation_function")}) {
      if (name->is_string()) return !name->get<std::string>().ends_with("Identity");
    }
    return true;
  });
}

}  // namespace

struct Reranker::Impl {
  Impl(const Context& context, const Model& model, const RerankOptions& options,
       const SessionOptions& session)
      : sigmoid(wants_sigmoid(ModelAccess::files(model))),
        pipeline(context, model, TextSpec::for_scores(model, options.max_tokens),
                 options.force_batching, session) {}

  bool sigmoid;
  TextPipeline pipeline;
};

Reranker::Reranker(const Context& context, const Model& model, const RerankOptions& options,
                   const SessionOptions& session)
    : impl_(std::make_shared<Impl>(context_for(context, model),
                                   with_fixed_dimensions(model, session.ranges), options,
                                   session)) {}

std::vector<Ranked> Reranker::score(std::string_view query, std::span<const std::string> documents,
                                    EmbedStats* stats) const {
  require_utf8(query, "the query");
  const TextSpec& spec = impl_->pipeline.spec();
  const Tensor logits = impl_->pipeline.collect(
      documents, [&](std::string_view document) { return spec.pair_row(query, document); }, stats);
  std::vector<Ranked> scores;
  scores.reserve(documents.size());
  for (const float logit : logits.data<float>()) {
    scores.push_back({.index = scores.size(),
                      .score = impl_->sigmoid ? 1 / (1 + std::exp(-logit)) : logit,
                      .logit = logit});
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

int Reranker::max_tokens() const noexcept { return impl_->pipeline.spec().max_tokens; }
const Configuration& Reranker::configuration() const noexcept {
  return impl_->pipeline.configuration();
}

std::string Reranker::fingerprint() const {
  return impl_->pipeline.fingerprint({{"sigmoid", impl_->sigmoid ? "true" : "false"}});
}

}  // namespace ortune
