#include "tasks/detect.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/named.h"
#include "base/suggest.h"
#include "models/model_files.h"
#include "models/side_files.h"
#include "ortune/task.h"
#include "tasks/classify/task.h"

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

bool asks_for_vectors(const TaskHints& hints) {
  const EmbedOptions& embed = hints.embed;
  return embed.pooling || embed.normalize || embed.dimensions || !embed.prompts.empty() ||
         embed.kind != TextKind::plain || !embed.prompt_name.empty();
}

bool asks_for_text(const TaskHints& hints) {
  return asks_for_vectors(hints) || hints.embed.max_tokens || hints.texts || hints.query ||
         hints.task == kEmbedTask || hints.task == kRerankTask;
}

Detection detect_text(const Context& context, const Model& model, const TaskHints& hints) {
  if (!asks_for_text(hints) && !ModelAccess::files(model).read("tokenizer.json")) return {};
  const auto options = [&](bool scores) {
    return hints.only_times ? with_assumptions(context, model, hints.embed, scores) : hints.embed;
  };
  // An outage must not turn a text model into one of tensors.
  std::ignore = ModelAccess::files(model).source_files(true);
  try {
    if (hints.task.empty() ? !hints.query && !is_cross_encoder(model) : hints.task == kEmbedTask) {
      require(!hints.query, "a query does not apply to embeddings",
              "it is what `rerank` scores documents against", "leave out `--query`");
      return {.text = TextSpec::for_vectors(model, options(false))};
    }
    require(!asks_for_vectors(hints), "embedding options do not apply to a reranker",
            "it gives scores, not vectors",
            "leave out `--pooling`, `--normalize`, `--dimensions` and prompts");
    return {.text = TextSpec::for_scores(model, RerankOptions::from(options(true)))};
  } catch (const Error& error) {
    if (asks_for_text(hints) || error.code() == ErrorCode::invalid_argument) throw;
    return {.why_not_text = fmt::format("{}: {}", error.message(), error.cause())};
  }
}

}  // namespace

Detection detect_task(const Context& context, const Model& model, const TaskHints& hints) {
  const std::vector<std::string> tasks{kEmbedTask, kRerankTask, kTranscribeTask, kClassifyTask,
                                       kTensorsTask};
  if (!hints.task.empty() && std::ranges::count(tasks, hints.task) == 0) {
    throw Error(ErrorCode::invalid_argument, fmt::format("there is no task `{}`", hints.task),
                "a task says how a model's inputs are made", suggest(hints.task, tasks));
  }
  const bool text = asks_for_text(hints);
  const bool tensors = hints.tensors || hints.task == kTensorsTask;
  const bool images = hints.images || hints.task == kClassifyTask;
  const bool speech = hints.clips || hints.task == kTranscribeTask;
  require(
      !text || !tensors, "text options do not apply to tensors",
      "texts, a query, pooling, normalisation and the length limit are for `embed` and `rerank`",
      "leave them out, or pass texts with `--inputs`");
  const auto asked = std::ranges::count(std::array{text, tensors, images, speech}, true);
  require(asked <= 1, "the inputs and options are for different tasks",
          "texts, pictures, audio and tensors exclude each other",
          "pass inputs of one kind, and a `--task` that takes them");
  if (tensors) return {};
  if (speech || (asked == 0 && SpeechModules::is_speech(model))) {
    return {.speech = SpeechSpec::read(context, model, hints.transcribe)};
  }
  if (images || (asked == 0 && is_image_classifier(model))) {
    return {.image = ImageSpec::of(model, hints.only_times
                                              ? with_assumptions(context, model, hints.classify)
                                              : hints.classify)};
  }
  return detect_text(context, model, hints);
}

std::string task_of(const Context& context, const Model& model) {
  ContextOptions silent = context.options();
  silent.log = [](LogLevel, std::string_view) {};  // What is missing is said when it is loaded.
  const Detection found = detect_task(Context(silent), model, {.only_times = true});
  if (found.text) return found.text->key().name;
  if (found.speech) return kTranscribeTask;
  return found.image ? kClassifyTask : kTensorsTask;
}

}  // namespace ortune
