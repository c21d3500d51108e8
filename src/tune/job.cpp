#include "tune/job.h"

#include "base/channel.h"
#include "models/model_files.h"
#include "session/ranges.h"

namespace ortune {

std::unique_ptr<Workload> load_text_workload(const Context& context, const Job& job,
                                             const SessionOptions& options, std::size_t call_size) {
  if (!job.query) {
    return text_workload(Embedder(context, job.model, job.embed, options), job.texts, call_size);
  }
  return rerank_workload(
      Reranker(context, job.model, {job.embed.max_tokens, job.embed.force_batching}, options),
      *job.query, job.texts, call_size);
}

Json to_message(const Job& job) {
  return {{"model", to_message(job.model)},
          {"target", job.target},
          {"ranges", job.ranges},
          {"cache", job.cache},
          {"goal", job.goal},
          {"pooling", nullable(job.embed.pooling)},
          {"normalize", nullable(job.embed.normalize)},
          {"max_tokens", nullable(job.embed.max_tokens)},
          {"texts", job.texts},
          {"query", nullable(job.query)},
          {"calls", to_message(job.calls)},
          {"checked", job.checked},
          {"independent_rows", job.independent_rows}};
}

Job job_from(const Json& message) {
  return {.model = with_fixed_dimensions(model_from(message.at("model")), message.at("ranges")),
          .target = message.at("target"),
          .ranges = message.at("ranges"),
          .cache = message.at("cache"),
          .goal = message.at("goal"),
          // Whether batching is safe is for the gate to say.
          .embed = {.pooling = optional_member<Pooling>(message, "pooling"),
                    .normalize = optional_member<bool>(message, "normalize"),
                    .max_tokens = optional_member<int>(message, "max_tokens"),
                    .force_batching = true},
          .texts = message.at("texts"),
          .query = optional_member<std::string>(message, "query"),
          .calls = calls_from(message.at("calls")),
          .checked = message.at("checked"),
          .independent_rows = message.at("independent_rows")};
}

Json to_message(const Survey& survey) {
  return {{"calls", to_message(survey.calls)},
          {"checked", survey.checked},
          {"independent_rows", survey.independent_rows},
          {"reference", to_message(survey.reference)},
          {"padded", to_message(survey.padded)},
          {"seconds", survey.seconds},
          {"random", survey.random}};
}

Survey survey_from(const Json& message) {
  return {.calls = calls_from(message.at("calls")),
          .checked = message.at("checked"),
          .independent_rows = message.at("independent_rows"),
          .reference = calls_from(message.at("reference")),
          .padded = calls_from(message.at("padded")),
          .seconds = message.at("seconds"),
          .random = message.at("random")};
}

}  // namespace ortune
