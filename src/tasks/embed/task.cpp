#include "tasks/embed/task.h"

#include <utility>

#include "tasks/embed/loaded_embed.h"
#include "tasks/embed/options.h"

namespace ortune {
namespace {

TaskFit fits_embed(const Model& model) {
  return takes_text(model) ? TaskFit::likely : TaskFit::none;
}

std::shared_ptr<const Task> open_embed(const Context& context, const Model& model,
                                       const TaskRequest& request) {
  auto options = request.options.as<EmbedOptions>();
  if (request.only_times) options = with_assumptions(context, model, options);
  return std::make_shared<EmbedTask>(model, request, EmbedSpec::of(model, options));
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

EmbedTask::EmbedTask(Model model, TaskRequest request, EmbedSpec spec)
    : TextTask(embed_task(), std::move(model), std::move(request), std::move(spec.text)),
      prompts_(std::move(spec.prompts)) {}

std::shared_ptr<LoadedTask> EmbedTask::load(const Context& context,
                                            const LoadOptions& options) const {
  return std::make_shared<LoadedEmbed>(context, *this, options);
}

}  // namespace ortune
