#include <fmt/format.h>

#include "tasks/embed/loaded_embed.h"
#include "tasks/embed/options.h"
#include "tasks/list.h"
#include "tasks/towers.h"

namespace ortune {
namespace {

bool is_one_vector(std::optional<Pooling> pooling) {
  return pooling != Pooling::tokens && pooling != Pooling::splade;
}

TaskFit fits_embed(const Model& model, const OptionValues& options) {
  return takes_text(model) && is_one_vector(special_pooling(model, options)) ? TaskFit::likely
                                                                             : TaskFit::none;
}

std::shared_ptr<const Task> open_embed(const Context& context, const Model& given,
                                       const TaskRequest& request) {
  const auto options = request.options.as<EmbedOptions>();
  if (const auto pooling = special_pooling(given, request.options); !is_one_vector(pooling)) {
    const bool tokens = pooling == Pooling::tokens;
    throw Error(
        options.pooling ? ErrorCode::invalid_argument : ErrorCode::invalid_model,
        fmt::format("`{}` does not give one dense vector for each text", given.name()),
        tokens ? "it gives one for each token" : "its vectors are sparse",
        fmt::format("use `{}`", (tokens ? embed_tokens_task() : embed_sparse_task()).class_name));
  }
  const Model model = text_tower(context, given);
  return std::make_shared<EmbeddingTask<LoadedEmbed>>(
      embed_task(), model, request, EmbedSpec::of(context, model, options, request.only_times));
}

}  // namespace

const TaskSpec& embed_task() {
  static const TaskSpec spec{.name = "embed",
                             .command = "embed",
                             .class_name = "Embedder",
                             .noun = "text",
                             .inputs = {InputKind::text},
                             .result = ResultKind::embedding,
                             .batching = Batching::tokens,
                             .options = &schema_of<EmbedOptions>(),
                             .measure = embedding_quality,
                             .limits = {kMeanCosineLimit, kWorstCosineLimit},
                             .fits = fits_embed,
                             .open = open_embed};
  return spec;
}

}  // namespace ortune
