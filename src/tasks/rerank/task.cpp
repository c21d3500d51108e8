#include <fmt/format.h>

#include "tasks/list.h"
#include "tasks/rerank/late_rerank.h"
#include "tasks/rerank/options.h"
#include "tasks/rerank/pair_spec.h"
#include "tasks/text/declared.h"
#include "tasks/text/loaded_text.h"

namespace ortune {
namespace {

class LoadedRerank final : public LoadedText {
 public:
  /// `activation` is as in PairSpec.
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
    with.prompt = asked.instruction.value_or(with.prompt);
    require_utf8(with.prompt, "the instruction");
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

TaskFit fits_rerank(const Model& model, const OptionValues& /*options*/) {
  if (!takes_text(model)) return TaskFit::none;
  if (PairSpec::is_declared(model)) return TaskFit::specific;
  return LateInteraction::is_declared(with_source(model, false)) ? TaskFit::likely : TaskFit::none;
}

std::shared_ptr<const Task> open_rerank(const Context& /*context*/, const Model& model,
                                        const TaskRequest& request) {
  if (logits_per_text(model) == 0 && LateInteraction::is_declared(with_source(model, true))) {
    return open_late_rerank(model, request);
  }
  const auto options = request.options.as<RerankTaskOptions>();
  PairSpec spec = PairSpec::of(model, options);
  spec.text.call.query = options.query;
  auto task = std::make_shared<RerankTask>(rerank_task(), spec.model, request, std::move(spec.text),
                                           "score");
  task->activation = std::move(spec.activation);
  return task;
}

}  // namespace

const TaskSpec& rerank_task() {
  static const TaskSpec spec{.name = "rerank",
                             .command = "rerank",
                             .class_name = "Reranker",
                             .noun = "text",
                             .inputs = {InputKind::text},
                             .result = ResultKind::score,
                             .batching = Batching::tokens,
                             .options = &schema_of<RerankTaskOptions>(),
                             .measure = ranking_quality,
                             .limits = {kRankingLimit},
                             .fits = fits_rerank,
                             .open = open_rerank};
  return spec;
}

}  // namespace ortune
