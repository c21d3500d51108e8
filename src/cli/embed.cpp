#include <fmt/format.h>

#include "base/clock.h"
#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/loading.h"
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

Outcome embed_command(const Invocation& call) {
  const Arguments& args = call.args;
  const bool to_file = args.has_output_file();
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
  const Stopwatch watch;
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

  const Json counts =
      report_texts(call, "embedded", stats, embedder.max_tokens(), watch.seconds(),
                   fmt::format("; {} pooling, {} dimensions", to_string(embedder.pooling()),
                               embedder.dimensions()));
  if (!args.json) return Outcome::done;
  Json result = document_about(model,
                               {{"output", to_file ? Json(args.output) : Json()},
                                {"dimensions", embedder.dimensions()},
                                {"pooling", to_string(embedder.pooling())},
                                {"normalize", embedder.normalizes()},
                                {"prompt", or_null(embedder.prompt())},
                                {"fingerprint", embedder.fingerprint()}},
                               counts, document(embedder.configuration()));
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
