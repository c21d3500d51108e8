#include <utility>

#include "tasks/embed/loaded_embed.h"
#include "tasks/embed/options.h"
#include "tasks/list.h"

namespace ortune {
namespace {

struct EmbedTask final : TextTask {
  EmbedTask(const Model& model, const TaskRequest& request, EmbedSpec spec)
      : TextTask(embed_task(), model, request, std::move(spec.text), "embedding"),
        prompts(std::move(spec.prompts)) {}

  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override {
    return std::make_shared<LoadedEmbed>(context, *this, prompts, options);
  }

  Prompts prompts;
};

TaskFit fits_embed(const Model& model) {
  return takes_text(model) ? TaskFit::likely : TaskFit::none;
}

std::shared_ptr<const Task> open_embed(const Context& context, const Model& model,
                                       const TaskRequest& request) {
  const auto options = request.options.as<EmbedOptions>();
  return std::make_shared<EmbedTask>(model, request,
                                     EmbedSpec::of(context, model, options, request.only_times));
}

}  // namespace

const TaskSpec& embed_task() {
  static const TaskSpec spec{
      .name = "embed",
      .command = "embed",
      .noun = "text",
      .inputs = {InputKind::text},
      .result = ResultKind::embedding,
      .batching = Batching::tokens,
      .options = &schema_of<EmbedOptions>(),
      .measure = embedding_quality,
      .limits = {{kMeanCosine, "mean cosine", &Gate::min_mean_cosine, 0.997, 0.99},
                 {kCosine, "worst cosine", &Gate::min_cosine, 0.99, 0.97}},
      .fits = fits_embed,
      .open = open_embed};
  return spec;
}

}  // namespace ortune
