#include "tasks/rerank/task.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tasks/probabilities.h"
#include "tasks/text/declared.h"

namespace ortune {
namespace {

constexpr TextModelKind kCrossEncoder{.noun = "cross-encoder", .logits = true, .pairs = true};

/// Finite even where the sigmoid has rounded to 0 or 1.
float logit_of(float probability) {
  const double inside = std::clamp<double>(probability, 1e-38, 1 - 1e-8);
  return static_cast<float>(std::log(inside / (1 - inside)));
}

struct ScoreRow final : TextRow {
  Result finish() override {
    const float value = checked_output()[0];
    return Ranked{.index = index,
                  .score = *activation ? (*activation)->apply(value) : value,
                  .logit = *activation ? value : logit_of(value),
                  .truncated = truncated};
  }

  Tensors answer() override {
    if (!*activation) output[0] = logit_of(output[0]);
    return {{RerankTask::kAnswer, logits_for_gate()}};
  }

  const std::optional<Activation>* activation = nullptr;
  std::size_t index = 0;
};

TaskFit fits_rerank(const Model& model) {
  return takes_text(model) && logits_per_text(model) == 1 ? TaskFit::specific : TaskFit::none;
}

std::shared_ptr<const Task> open_rerank(const Context& /*context*/, const Model& model,
                                        const TaskRequest& request) {
  return RerankTask::open(model, request, request.options.as<RerankTaskOptions>());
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

std::shared_ptr<const RerankTask> RerankTask::open(const Model& model, const TaskRequest& request,
                                                   RerankTaskOptions options) {
  const TextGraph graph(model, kCrossEncoder);
  Declared declared = read_declared(ModelAccess::files(model), true);
  if (declared.unusable) throw Error(*declared.unusable);
  declared.tokens_by_kind.clear();
  if (request.only_times) {
    options.max_tokens = assumed_max_tokens(graph, declared, options.max_tokens);
  }
  TextSpec text = TextSpec::of(model, graph, declared, options);
  text.call.prompt = declared.prompts.of(TextKind::plain);
  text.call.query = options.query;
  auto task = std::make_shared<RerankTask>(rerank_task(), model, request, std::move(text));
  if (!gives_probabilities(model, graph.pooled_output)) task->activation = declared.activation;
  return task;
}

std::shared_ptr<LoadedTask> RerankTask::load(const Context& context,
                                             const LoadOptions& options) const {
  return std::make_shared<LoadedRerank>(context, *this, options);
}

LoadedRerank::LoadedRerank(const Context& context, const RerankTask& task,
                           const LoadOptions& options)
    : LoadedText(context, task, options), activation_(task.activation) {
  if (const std::size_t scores = encoder().dimensions(); scores != 1) {
    throw Error(ErrorCode::invalid_model,
                fmt::format("`{}` is not a cross-encoder for ranking", task.model().name()),
                fmt::format("it gives {} scores for a pair", scores),
                "use a model with one label, or run this one with `ortune classify`");
  }
}

Call LoadedRerank::call_with(const TextCall& with) {
  if (with.query) require_utf8(*with.query, "the query");
  Call made;
  made.prepare = [this, with](const Item& item, std::optional<std::size_t> index) {
    auto row = std::make_unique<ScoreRow>();
    row->activation = &activation_;
    row->index = index.value_or(0);
    prepare(*row, item, index, with);
    return row;
  };
  made.fingerprint = [this] {
    const std::string name = activation_ ? activation_->name : "graph";
    return fingerprint({{"sigmoid", name == "Sigmoid" ? "true" : "false"},
                        {"activation", name == "Sigmoid" || name == "Identity" ? "" : name},
                        {"prompt", text().call.prompt}});
  };
  return made;
}

Call LoadedRerank::call(const OptionValues& options) {
  TextCall with = text().call;
  const auto asked = options.as(RerankTaskOptions{{.truncate = with.truncate}, with.query});
  with.truncate = asked.truncate;
  with.query = asked.query;
  return call_with(with);
}

std::string LoadedRerank::describe() const {
  return fmt::format(R"({{"max_tokens":{}}})", max_tokens());
}

}  // namespace ortune
