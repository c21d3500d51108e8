#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/files.h"
#include "cli/common_flags.h"
#include "cli/loading.h"
#include "cli/pictures.h"
#include "cli/pieces.h"
#include "cli/vector_output.h"
#include "ortune/image_reader.h"
#include "tasks/embed/options.h"

namespace ortune::cli {
namespace {

bool names_pictures(const Words& inputs) {
  return std::ranges::any_of(inputs, [](const std::string& path) {
    // Sniffing the content of a pipe would consume its first bytes.
    return is_folder(path) ? !search_folder(path, is_image_file).wanted.empty()
                           : is_file(path) && is_image_file(path);
  });
}

bool has_text_flags(const Arguments& args, bool whole) {
  return args.chunks.tokens > 0 || whole || !args.reader.keep.empty();
}

/// By the model and, where that could take either kind, by the inputs.
InputKind kind_to_embed(const Invocation& call, const Model& model, const OptionValues& options,
                        bool whole) {
  const auto fits = [&](InputKind kind) {
    return std::ranges::any_of(all_tasks(), [&](const TaskSpec* task) {
      return task->command == call.args.command.name && task->inputs[0] == kind &&
             task->fits(model, options) != TaskFit::none;
    });
  };
  if (!call.args.texts.empty()) return InputKind::text;
  const bool takes_pictures = fits(InputKind::picture);
  if (takes_pictures != fits(InputKind::text)) {
    return takes_pictures ? InputKind::picture : InputKind::text;
  }
  if (has_text_flags(call.args, whole)) return InputKind::text;
  return names_pictures(call.args.inputs) ? InputKind::picture : InputKind::text;
}

/// Prints the document, which ends in the members of `parts`.
template <class... Parts>
void print_embedded(const Invocation& call, const Model& model, const LoadedTask& loaded,
                    const Call& prepared, const Parts&... parts) {
  const Arguments& args = call.args;
  if (!args.json) return;
  call.console.print_json(
      document_about(model, {{"output", args.has_output_file() ? Json(args.output) : Json()}},
                     Json::parse(loaded.describe()), Json{{"fingerprint", prepared.fingerprint()}},
                     document(loaded.configuration()), parts...));
}

Outcome embed_pictures(const Invocation& call, const Model& model, const Task& task, bool whole) {
  if (has_text_flags(call.args, whole)) {
    throw Error(ErrorCode::invalid_argument, "`--chunk`, `--whole` and `--keep` are for texts",
                "the inputs are pictures", "leave them out");
  }
  Pictures pictures(call);
  const auto loaded = task.load(call.context, load_options(call, model, task));
  const Call prepared = loaded->call({});
  VectorOutput output(call, *loaded, std::ranges::any_of(call.args.inputs, is_folder));
  const auto take = [&](std::size_t index, const Result& result) {
    output.add(result, {{"file", pictures.files()[index]}});
  };
  const auto fail = [&](const Json& entry) {
    if (!output.counts_on_order()) return;
    throw Error(
        ErrorCode::invalid_input, fmt::format("cannot write `{}`", call.args.output),
        fmt::format("it would have no row for `{}`, so the later ones would be out of place",
                    entry.at("file").get<std::string>()),
        "leave that file out, or write .jsonl, which names each file");
  };
  const Json summary = pictures.run(*loaded, prepared, {"embedding", "embedded", take, fail});
  print_embedded(call, model, *loaded, prepared, summary, output.finish());
  return pictures.outcome();
}

void check_text_flags(const Arguments& args, bool whole) {
  if (args.chunks.overlap > 0 && args.chunks.tokens == 0) {
    throw Error(ErrorCode::invalid_argument, "`--overlap` is for chunks",
                "without `--chunk`, texts stay whole", "pass `--chunk` too");
  }
  if (!args.reader.keep.empty() &&
      (whole || !args.texts.empty() || std::ranges::any_of(args.inputs, is_folder))) {
    throw Error(ErrorCode::invalid_argument, "`--keep` is for records",
                "a folder, a whole file and `--text` have no fields",
                "pass only JSON Lines or CSV");
  }
  Pieces::check_kept(args.reader.keep, args.chunks.tokens > 0);
}

Outcome embed_texts(const Invocation& call, const Model& model, const Task& task, Texts& texts) {
  const auto loaded = task.load(call.context, load_options(call, model, task));
  const Call prepared = loaded->call({});
  VectorOutput output(
      call, *loaded,
      texts.has_whole_files() || call.args.chunks.tokens > 0 || !call.args.reader.keep.empty());
  const Json described = Json::parse(loaded->describe());
  const std::size_t max_tokens = described.at("max_tokens");
  const auto options = task.request().options.as<EmbedOptions>();
  if (options.kind != TextKind::plain && !options.prompts.contains(options.kind) &&
      described.at("prompt").is_null() && task.spec().result != ResultKind::token_vectors) {
    call.console.log(LogLevel::info,
                     fmt::format("the model declares no prompt for a {}; `--prompt` gives one",
                                 to_string(options.kind)));
  }
  std::optional<ChunkOptions> chunks;
  if (call.args.chunks.tokens > 0) chunks = call.args.chunks;
  if (chunks) prepared.chunk({}, *chunks);  // It throws for options that leave no room.
  if (chunks && chunks->tokens > max_tokens) {
    call.console.log(LogLevel::info,
                     fmt::format("chunks have at most {} tokens, which is all that the model takes",
                                 max_tokens));
  }

  Pieces pieces(texts, prepared, chunks);
  const Stopwatch watch;
  const EmbedStats stats = loaded->stream(
      prepared, [&] { return pieces.next(); },
      [&](std::size_t /*index*/, const Result& result) {
        output.add(result, pieces.take_origin());
      },
      "embedding");
  const Json written = output.finish();
  const Json folders = texts.report_folders();
  const Json counts =
      report_texts(call, "embedded", stats, max_tokens, watch.seconds(),
                   fmt::format("; {} pooling, {} dimensions",
                               described.at("pooling").get<std::string>(), loaded->width()));
  if (stats.truncated > 0) {
    call.console.log(LogLevel::info, "`--chunk` embeds a long text in parts");
  }
  print_embedded(call, model, *loaded, prepared, counts, folders, written);
  return Outcome::done;
}

/// `whole` is the flag of that name.
Outcome embed_command(const Invocation& call, const bool& whole) {
  const Arguments& args = call.args;
  check_text_flags(args, whole);
  const Model model = open_text_model(call);
  TaskRequest request = task_request(call, model);
  request.inputs = {kind_to_embed(call, model, request.options.over(request.defaults), whole)};
  const std::string& command = args.command.name;
  if (request.name.empty() || task_named(request.name).command != command ||
      task_named(request.name).inputs != request.inputs) {
    request.name = command;
  }
  const auto task = open_task(call.context, model, request);
  if (request.inputs[0] == InputKind::picture) return embed_pictures(call, model, *task, whole);
  Texts texts(call, WholeFiles{whole, {args.output, VectorOutput::origins_file(args)}});
  return embed_texts(call, model, *task, texts);
}

}  // namespace

void add_embed(const Flags& program, Arguments& args) {
  const WithFlags whole(embed_command);
  const Flags command = add_model_command(program, args,
                                          {.name = "embed",
                                           .help = "Turn texts or images into vectors",
                                           .run = whole,
                                           .reads_trees = true});
  command.value("-o,--output", "FILE", args.output,
                ".npy or .jsonl; for token or sparse vectors, .npz or .jsonl (default: JSON Lines "
                "on stdout)");
  add_text_inputs(command, args,
                  "One text a line, JSON Lines or CSV; - is standard input. Or a folder of text "
                  "files. For a model "
                  "of images: images, or folders of them");
  const Flags texts = command.under(kTexts);
  add_chunk_flags(command, args);
  texts.toggle("--whole", *whole, "Take each FILE as one text, as those in a folder are");
  texts.list("--keep", "FIELD", args.reader.keep,
             "Copy this member or column of each record to its output line");
  add_session_flags(command, args);
  add_task_flags(command, args, "embed");
}

}  // namespace ortune::cli
