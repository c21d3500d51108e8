#include <fmt/format.h>

#include <chrono>

#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/loading.h"
#include "cli/text.h"
#include "cli/texts.h"
#include "tasks/embed/options.h"

namespace ortune::cli {
namespace {

void append_rows(const Tensor& vectors, Json& rows) {
  const auto dimensions = static_cast<std::size_t>(vectors.shape()[1]);
  for (std::size_t i = 0; const float value : vectors.data<float>()) {
    if (i++ % dimensions == 0) rows.push_back(Json::array());
    rows.back().push_back(shortest(value));
  }
}

void log_summary(const Invocation& call, const Embedder& embedder, const EmbedStats& stats,
                 double seconds) {
  const std::string texts = count_texts(call, stats, embedder.max_tokens());
  call.console.log(
      LogLevel::info,
      fmt::format("embedded {} in {} s ({} a second); {} pooling, {} dimensions", texts,
                  format_number(seconds), format_number(static_cast<double>(stats.texts) / seconds),
                  to_string(embedder.pooling()), embedder.dimensions()));
}

Outcome embed_command(const Invocation& call) {
  const Arguments& args = call.args;
  const bool to_file = !args.output.empty() && args.output != "-";
  Texts texts(call);
  std::optional<VectorWriter> writer;
  if (to_file || !args.json) writer.emplace(to_file ? args.output : "-");
  const Model model = open_text_model(call);
  const auto options = task_values(call, model).as<EmbedOptions>();
  const Embedder embedder(call.context, model, options, session_options(call, model));
  const TextKind kind = options.kind;
  if (kind != TextKind::plain && !options.prompts.contains(kind) && embedder.prompt().empty()) {
    call.console.log(LogLevel::info,
                     fmt::format("the model declares no prompt for a {}; `--prompt` gives one",
                                 to_string(kind)));
  }

  Json rows = Json::array();
  const auto start = std::chrono::steady_clock::now();
  const EmbedStats stats = embedder.stream([&] { return texts.next(); },
                                           [&](const Tensor& vectors) {
                                             if (writer) {
                                               writer->append(vectors);
                                             } else {
                                               append_rows(vectors, rows);
                                             }
                                           });
  // Ctrl-C also ends the program that feeds a pipe, which looks like the end of the input.
  call.context.throw_if_cancelled();
  if (writer) writer->finish(embedder.dimensions());
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

  log_summary(call, embedder, stats, time.count());
  if (!args.json) return Outcome::done;
  Json result{{"model", document(model)},
              {"output", to_file ? Json(args.output) : Json()},
              {"texts", stats.texts},
              {"tokens", stats.tokens},
              {"truncated", stats.truncated},
              {"dimensions", embedder.dimensions()},
              {"pooling", to_string(embedder.pooling())},
              {"normalize", embedder.normalizes()},
              {"max_tokens", embedder.max_tokens()},
              {"prompt", or_null(embedder.prompt())},
              {"seconds", time.count()},
              {"fingerprint", embedder.fingerprint()}};
  result.update(document(embedder.configuration()));
  if (!writer) result["embeddings"] = std::move(rows);
  call.console.print_json(result);
  return Outcome::done;
}

}  // namespace

void add_embed(const Flags& program, Arguments& args) {
  const Flags command =
      add_model_command(program, args, {"embed", "Turn texts into vectors", embed_command});
  command.value("-o,--output", "FILE", args.output,
                ".npy or .jsonl (default: JSON Lines on stdout)");
  add_text_inputs(command, args);
  add_session_flags(command, args);
  add_task_flags(command, args, "embed");
}

}  // namespace ortune::cli
