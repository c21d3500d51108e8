#include "tune/job.h"

#include <algorithm>

#include "base/channel.h"
#include "measure/speech_workload.h"
#include "models/model_files.h"
#include "pipeline/rows.h"
#include "plan/ranges.h"
#include "plan/recipe.h"
#include "tasks/text/task.h"
#include "tasks/transcribe/task.h"

namespace ortune {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, runtime, providers, rewrites, settled)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SpeechChoices, language, translate, decoder, forced_tokens)

namespace {

SpeechSpec speech_spec(const Context& context, const Job& job) {
  return SpeechSpec::read(context, job.model,
                          {.language = job.speech.language,
                           .translate = job.speech.translate,
                           .decoder = job.speech.decoder,
                           .greedy = true});
}

/// Whether anything may be assumed was settled when the job was made.
EmbedOptions text_options(const Context& context, const Job& job) {
  return with_assumptions(quieter(context), job.model, job.embed, job.query.has_value());
}

Json embed_message(const EmbedOptions& embed) {
  return {{"pooling", nullable(embed.pooling)},
          {"normalize", nullable(embed.normalize)},
          {"max_tokens", nullable(embed.max_tokens)},
          {"dimensions", nullable(embed.dimensions)},
          {"prompts", embed.prompts},
          {"kind", embed.kind},
          {"prompt_name", embed.prompt_name}};
}

EmbedOptions embed_from(const Json& message) {
  return {.pooling = optional_member<Pooling>(message, "pooling"),
          .normalize = optional_member<bool>(message, "normalize"),
          .max_tokens = optional_member<int>(message, "max_tokens"),
          .force_batching = true,  // Whether batching is safe is for the gate to say.
          .dimensions = optional_member<int>(message, "dimensions"),
          .prompts = message.at("prompts"),
          .kind = message.at("kind"),
          .prompt_name = message.at("prompt_name")};
}

}  // namespace

std::unique_ptr<Workload> load_task_workload(const Context& context, const Job& job,
                                             const SessionOptions& options, std::size_t call_size) {
  if (job.task == kTranscribeTask) {
    return speech_workload(context, speech_spec(context, job), options, job.calls, call_size,
                           job.speech.forced_tokens);
  }
  const EmbedOptions text = text_options(context, job);
  if (!job.query) {
    return text_workload(Embedder(context, job.model, text, options), job.texts, call_size);
  }
  return rerank_workload(Reranker(context, job.model, RerankOptions::from(text), options),
                         *job.query, job.texts, call_size);
}

std::vector<Tensors> feeds_of(const Context& context, const Job& job) {
  if (job.is_tensors()) return job.independent_rows ? cut_calls(job, 1) : job.calls;
  std::vector<Tensors> feeds;
  feeds.reserve(job.units());
  if (job.task == kTranscribeTask) {
    const SpeechSpec spec = speech_spec(context, job);
    for (const Tensors& clip : job.calls) {
      feeds.push_back(feed_audio(spec, clip[0].tensor.data<float>()));
    }
    return feeds;
  }
  const EmbedOptions options = text_options(context, job);
  const TextSpec spec = job.query ? TextSpec::for_scores(job.model, RerankOptions::from(options))
                                  : TextSpec::for_vectors(job.model, options);
  for (const std::string& text : job.texts) {
    feeds.push_back(feed_texts(spec, {&text, 1}, job.query.value_or("")));
  }
  return feeds;
}

std::vector<Tensors> cut_calls(const Job& job, std::size_t rows) {
  std::vector<Tensors> calls;
  for (const Tensors& call : job.calls) {
    const std::size_t all = batch_rows(job.model.info(), call);
    const std::size_t count = std::min(rows, all);
    if (count == 0) calls.push_back(call);
    for (std::size_t first = 0; count > 0 && first + count <= all; first += count) {
      calls.push_back(slice_inputs(job.model.info(), call, first, count));
    }
  }
  return calls;
}

Context quieter(const Context& context) {
  ContextOptions options = context.options();
  options.log = [context](LogLevel, std::string_view text) { context.log(LogLevel::debug, text); };
  return Context(options);
}

Json to_message(const Job& job) {
  return {{"model", to_message(job.model)},
          {"task", job.task},
          {"target", job.target},
          {"ranges", job.ranges},
          {"cache", job.cache},
          {"goal", job.goal},
          {"embed", embed_message(job.embed)},
          {"speech", job.speech},
          {"texts", job.texts},
          {"query", nullable(job.query)},
          {"calls", to_message(job.calls)},
          {"checked", job.checked},
          {"independent_rows", job.independent_rows},
          {"by_row", job.by_row}};
}

Job job_from(const Json& message) {
  return {.model = with_fixed_dimensions(model_from(message.at("model")), message.at("ranges")),
          .task = message.at("task"),
          .target = message.at("target"),
          .ranges = message.at("ranges"),
          .cache = message.at("cache"),
          .goal = message.at("goal"),
          .embed = embed_from(message.at("embed")),
          .speech = message.at("speech"),
          .texts = message.at("texts"),
          .query = optional_member<std::string>(message, "query"),
          .calls = calls_from(message.at("calls")),
          .checked = message.at("checked"),
          .independent_rows = message.at("independent_rows"),
          .by_row = message.at("by_row")};
}

Json to_message(const Survey& survey) {
  return {{"calls", to_message(survey.calls)},
          {"checked", survey.checked},
          {"independent_rows", survey.independent_rows},
          {"reference", to_message(survey.reference)},
          {"padded", to_message(survey.padded)},
          {"seconds", survey.seconds},
          {"random", survey.random},
          {"optimization", survey.optimization}};
}

Survey survey_from(const Json& message) {
  return {.calls = calls_from(message.at("calls")),
          .checked = message.at("checked"),
          .independent_rows = message.at("independent_rows"),
          .reference = calls_from(message.at("reference")),
          .padded = calls_from(message.at("padded")),
          .seconds = message.at("seconds"),
          .random = message.at("random"),
          .optimization = message.at("optimization")};
}

}  // namespace ortune
