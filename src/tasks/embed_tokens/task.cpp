#include "tasks/embed/loaded_embed.h"
#include "tasks/embed/options.h"
#include "tasks/embed_tokens/max_sim.h"
#include "tasks/embed_tokens/token_spec.h"
#include "tasks/list.h"
#include "tasks/text/declared.h"

namespace ortune {
namespace {

class LoadedTokenVectors final : public LoadedEmbed {
 public:
  using LoadedEmbed::LoadedEmbed;

  [[nodiscard]] Tensors answer(TextRow& row) const override { return late_answer(*this, row); }

 protected:
  [[nodiscard]] Result result_of(TextRow& row, std::size_t dimensions) const override {
    const std::size_t tokens = row.output.size() / width();
    const Tensor vectors(DataType::float32, {static_cast<std::int64_t>(tokens),
                                             static_cast<std::int64_t>(dimensions)});
    for (std::size_t i = 0; i < tokens; ++i) {
      std::ranges::copy(shorten(std::span(row.output).subspan(i * width(), width()), dimensions),
                        &vectors.mutable_data<float>()[i * dimensions]);
    }
    return TokenVectors{vectors};
  }

  [[nodiscard]] EncodedText accept_ids(const Item& /*item*/,
                                       const TextCall& /*with*/) const override {
    task().reject_item();
  }
};

struct TokenVectorsTask final : EmbeddingTask<LoadedTokenVectors> {
  using EmbeddingTask::EmbeddingTask;

  [[nodiscard]] std::vector<std::string> answer_names() const override {
    return late_answer_names();
  }

  [[nodiscard]] std::optional<Companion> companion() const override {
    if (!LateInteraction::is_declared(with_source(model(), false))) return std::nullopt;
    return Companion{&rerank_task(), "rerank"};
  }
};

TaskFit fits_token_vectors(const Model& model, const OptionValues& options) {
  return takes_text(model) && special_pooling(model, options) == Pooling::tokens ? TaskFit::specific
                                                                                 : TaskFit::none;
}

std::shared_ptr<const Task> open_token_vectors(const Context& /*context*/, const Model& model,
                                               const TaskRequest& request) {
  return std::make_shared<TokenVectorsTask>(
      embed_tokens_task(), model, request,
      token_spec_of(model, request.options.as<EmbedOptions>()));
}

}  // namespace

const TaskSpec& embed_tokens_task() {
  static const TaskSpec spec{.name = "embed_tokens",
                             .command = "embed",
                             .class_name = "TokenEmbedder",
                             .noun = "text",
                             .inputs = {InputKind::text},
                             .result = ResultKind::token_vectors,
                             .batching = Batching::tokens,
                             .options = &schema_of<EmbedOptions>(),
                             .measure = late_quality,
                             .limits = {kRankingLimit, kMeanCosineLimit, kWorstCosineLimit},
                             .fits = fits_token_vectors,
                             .open = open_token_vectors};
  return spec;
}

}  // namespace ortune
