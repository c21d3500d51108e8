#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tasks/list.h"
#include "tasks/probabilities.h"
#include "tasks/rerank/options.h"
#include "tasks/text/declared.h"
#include "tasks/text/loaded_text.h"

namespace ortune {
namespace {

constexpr TextModelKind kCrossEncoder{.noun = "cross-encoder", .logits = true, .pairs = true};

/// Finite even where the sigmoid has rounded to 0 or 1.
float logit_of(float probability) {
  const double inside = std::clamp<double>(probability, 1e-38, 1 - 1e-8);
  return static_cast<float>(std::log(inside / (1 - inside)));
}

class LoadedRerank final : public LoadedText {
 public:
  /// `activation` makes a score of the logit. It is unset if the graph ends in the sigmoid itself.
  LoadedRerank(const Context& context, const TextTask& task, std::optional<Activation> activation,
               const LoadOptions& options)
      : LoadedText(context, task, options), activation_(std::move(activation)) {
    if (encoder().dimensions() == 1) return;
    throw Error(ErrorCode::invalid_model,
                fmt::format("`{}` is not a cross-encoder for ranking", task.model().name()),
                fmt::format("it gives {} scores for a pair", encoder().dimensions()),
                "use a model with one label, or run this one with `ortune classify`");
  }

  [[nodiscard]] Call call(const OptionValues& options) override {
    TextCall with = text().call;
    const auto asked = options.as(RerankTaskOptions{{.truncate = with.truncate}, with.query});
    with.truncate = asked.truncate;
    with.query = asked.query;
    if (with.query) require_utf8(*with.query, "the query");
    const auto finish = [this](const TextRow& row) {
      const float value = row.output[0];
      return Ranked{.index = row.index,
                    .score = activation_ ? activation_->apply(value) : value,
                    .logit = activation_ ? value : logit_of(value),
                    .truncated = row.truncated};
    };
    const std::string name = activation_ ? activation_->name : "graph";
    return text_call(with, finish,
                     {{"sigmoid", name == "Sigmoid" ? "true" : "false"},
                      {"activation", name == "Sigmoid" || name == "Identity" ? "" : name},
                      {"prompt", with.prompt}});
  }

  [[nodiscard]] std::string describe() const override {
    return fmt::format(R"({{"max_tokens":{}}})", max_tokens());
  }

 private:
  std::optional<Activation> activation_;
};

struct RerankTask final : TextTask {
  using TextTask::TextTask;

  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override {
    return std::make_shared<LoadedRerank>(context, *this, activation, options);
  }

  std::optional<Activation> activation;
};

TaskFit fits_rerank(const Model& model) {
  return takes_text(model) && logits_per_text(model) == 1 ? TaskFit::specific : TaskFit::none;
}

std::shared_ptr<const Task> open_rerank(const Context& /*context*/, const Model& model,
                                        const TaskRequest& request) {
  const auto options = request.options.as<RerankTaskOptions>();
  const TextGraph graph(model, kCrossEncoder);
  Declared declared = read_declared(ModelAccess::files(model), true);
  if (declared.unusable) throw Error(*declared.unusable);
  declared.tokens_by_kind.clear();
  TextSpec text = TextSpec::of(model, graph, declared, options);
  text.call.prompt = declared.prompts.of(TextKind::plain);
  text.call.query = options.query;
  auto task = std::make_shared<RerankTask>(rerank_task(), model, request, std::move(text), "score");
  if (!gives_probabilities(model, graph.pooled_output)) task->activation = declared.activation;
  return task;
}

}  // namespace

const TaskSpec& rerank_task() {
  static const TaskSpec spec{.name = "rerank",
                             .command = "rerank",
                             .noun = "text",
                             .inputs = {InputKind::text},
                             .result = ResultKind::score,
                             .batching = Batching::tokens,
                             .options = &schema_of<RerankTaskOptions>(),
                             .measure = ranking_quality,
                             .limits = {{kSpearman, "Spearman", &Gate::min_spearman, 0.995, 0.98}},
                             .fits = fits_rerank,
                             .open = open_rerank};
  return spec;
}

}  // namespace ortune
