#include "tasks/text/detect.h"

#include <algorithm>

#include "base/named.h"
#include "base/suggest.h"
#include "models/side_files.h"
#include "tasks/tensors/task.h"

namespace ortune {
namespace {

/// A classifier of texts with a single label.
bool is_cross_encoder(const Model& model) {
  const ValueInfo* logits = find_named(model.info().outputs, "logits");
  if (logits == nullptr || !logits->shape || logits->shape->size() != 2) return false;
  if (const auto labels = logits->shape->back().size) return *labels == 1;
  return with_side_file(ModelAccess::files(model), "config.json",
                        [](const Json& config) { return member(config, "id2label").size() == 1; });
}

void require(bool holds, const char* message, const char* cause, const char* hint) {
  if (!holds) throw Error(ErrorCode::invalid_argument, message, cause, hint);
}

}  // namespace

Detection detect_task(const Context& context, const Model& model, const TaskHints& hints) {
  const std::vector<std::string> tasks{kEmbedTask, kRerankTask, kTensorsTask};
  if (!hints.task.empty() && std::ranges::count(tasks, hints.task) == 0) {
    throw Error(ErrorCode::invalid_argument, fmt::format("there is no task `{}`", hints.task),
                "a task says how a model's inputs are made", suggest(hints.task, tasks));
  }
  const EmbedOptions& embed = hints.embed;
  const bool asks_for_vectors = embed.pooling || embed.normalize;
  const bool asks_for_text = asks_for_vectors || embed.max_tokens || hints.texts || hints.query ||
                             (!hints.task.empty() && hints.task != kTensorsTask);
  if (hints.tensors || hints.task == kTensorsTask) {
    require(
        !asks_for_text, "text options do not apply to tensors",
        "texts, a query, pooling, normalisation and the length limit are for `embed` and `rerank`",
        "leave them out, or pass texts with `--inputs`");
    return {};
  }
  try {
    if (hints.task.empty() ? !hints.query && !is_cross_encoder(model) : hints.task == kEmbedTask) {
      require(!hints.query, "a query does not apply to embeddings",
              "it is what `rerank` scores documents against", "leave out `--query`");
      return {.spec = TextSpec::for_vectors(context, model, embed)};
    }
    require(!asks_for_vectors, "embedding options do not apply to a reranker",
            "it gives scores, not vectors", "leave out `--pooling` and `--normalize`");
    return {.spec = TextSpec::for_scores(model, embed.max_tokens)};
  } catch (const Error& error) {
    if (asks_for_text || error.code() == ErrorCode::invalid_argument) throw;
    if (!ModelAccess::files(model).read("tokenizer.json")) return {};
    return {.why_not_text = fmt::format("{}: {}", error.message(), error.cause())};
  }
}

}  // namespace ortune
