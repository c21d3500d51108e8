#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "base/clock.h"
#include "base/platform/file.h"
#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/file_batch.h"
#include "cli/loading.h"
#include "cli/text.h"
#include "cli/texts.h"
#include "ortune/image_reader.h"

namespace ortune::cli {
namespace {

/// Takes each result to where it belongs: a line of `-o` or of standard output, or the document of
/// `--json`.
class ClassLines {
 public:
  explicit ClassLines(const Invocation& call) : call_(call) {
    if (call.args.has_output_file()) file_.emplace(call.args.output);
  }

  /// An entry that has `failed` is only for the document.
  void add(Json entry, bool failed = false) {
    if (call_.args.json && !file_) {
      results_.push_back(std::move(entry));
    } else if (file_ && !failed) {
      file_->file().write(interop::serialised(entry) + '\n');
    } else if (!failed) {
      call_.console.print_line(entry);
    }
  }

  /// `summary` has the members of the document that depend on the kind of input.
  void finish(const Model& model, const LoadedTask& loaded, const Call& prepared,
              const Json& summary) {
    // Ctrl-C also ends the program that feeds a pipe, which looks like the end of the input.
    call_.context.throw_if_cancelled();
    if (file_) file_->commit();
    if (!call_.args.json) return;
    Json result = document_about(model,
                                 {{"output", file_ ? Json(call_.args.output) : Json()},
                                  {"fingerprint", prepared.fingerprint()}},
                                 summary, document(loaded.configuration()));
    if (!file_) result["results"] = std::move(results_);
    call_.console.print_json(result);
  }

 private:
  const Invocation& call_;
  std::optional<platform::AtomicFile> file_;
  Json results_ = Json::array();
};

Json classes_of(Row& row) { return documents(std::get<Predictions>(row.finish())); }

Outcome classify_pictures(const Invocation& call, const Model& model, const Task& task) {
  if (call.args.inputs.empty()) {
    throw Error(ErrorCode::invalid_argument, "there are no images", "this model classifies images",
                "pass an image, or a folder of them");
  }
  const FolderContent content = expand_folders(call, is_image_file, "pictures");
  const Words& files = content.wanted;
  ClassLines lines(call);
  const auto loaded = task.load(call.context, load_options(call, model, task));
  const Call prepared = loaded->call({});
  const std::string preprocessing = Json::parse(loaded->describe()).at("preprocessing");
  call.console.log(LogLevel::debug, "preprocessing: " + preprocessing);

  std::vector<std::optional<Error>> errors(files.size());
  const auto prepare = [&](std::size_t index) -> std::unique_ptr<Row> {
    Picture picture;
    try {
      picture.pixels = read_image(files[index]);
    } catch (const Error& error) {
      errors[index] = error;
      return nullptr;
    }
    return prepared.prepare(std::move(picture), index);
  };
  Failures failures(call);
  const Stopwatch watch;
  loaded->pipeline().run(files.size(), prepare, [&](std::size_t index, Row* row) {
    if (const std::optional<Error>& error = errors[index]) {
      lines.add(failures.add(files[index], *error), true);
    } else {
      lines.add({{"file", files[index]}, {"classes", classes_of(*row)}});
    }
    call.console.progress({.label = "classifying",
                           .done = index + 1,
                           .total = files.size(),
                           .finished = index + 1 == files.size()});
  });
  const std::size_t done = files.size() - failures.count();
  const double seconds = watch.seconds();
  call.console.log(LogLevel::info,
                   fmt::format("classified {} of {} {}", format_count(done),
                               format_count(files.size(), "image"), format_speed(done, seconds)));
  lines.finish(model, *loaded, prepared,
               {{"images", done},
                {"failed", failures.count()},
                {"preprocessing", preprocessing},
                {"seconds", seconds},
                {"left_out", content.left_out}});
  return failures.outcome();
}

Outcome classify_texts(const Invocation& call, const Model& model, const Task& task) {
  Texts texts(call);
  ClassLines lines(call);
  const auto loaded = task.load(call.context, load_options(call, model, task));
  const Call prepared = loaded->call({});

  std::size_t read = 0;
  const auto next = [&]() -> Pipeline::Pending {
    std::optional<std::string> given = texts.next();
    if (!given) return nullptr;
    return [&prepared, text = std::move(*given), index = read++]() mutable {
      return prepared.prepare(Text{std::move(text)}, index);
    };
  };
  EmbedStats stats;
  const auto take = [&](std::size_t index, Row* row) {
    ++stats.texts;
    stats.tokens += row->tokens;
    stats.truncated += row->truncated ? 1 : 0;
    lines.add({{"index", index}, {"classes", classes_of(*row)}});
  };
  std::atomic<std::size_t> done = 0;
  const Stopwatch watch;
  loaded->pipeline().stream(next, take, [&](std::size_t count) {
    call.context.report({.label = "classifying", .done = done += count});
  });
  call.context.report({.label = "classifying", .done = stats.texts, .finished = true});
  Json summary = report_texts(call, "classified", stats, loaded->max_tokens(), watch.seconds());
  summary.update(Json::parse(loaded->describe()));
  lines.finish(model, *loaded, prepared, summary);
  return Outcome::done;
}

Outcome classify_command(const Invocation& call) {
  const Model model = open_text_model(call);
  TaskRequest request = task_request(call, model);
  const std::string& command = call.args.command.name;
  if (request.name.empty() || task_named(request.name).command != command) request.name = command;
  if (!call.args.texts.empty()) request.inputs = {InputKind::text};
  const auto task = open_task(call.context, model, request);
  return std::ranges::count(task->spec().inputs, InputKind::text) > 0
             ? classify_texts(call, model, *task)
             : classify_pictures(call, model, *task);
}

}  // namespace

void add_classify(const Flags& program, Arguments& args) {
  const Flags command = add_model_command(
      program, args,
      {"classify", "Give the likeliest classes of images or texts", classify_command});
  add_text_inputs(command, args,
                  "Images or folders of them. For a model of texts: one text a line, JSON Lines or "
                  "CSV; - is standard input");
  command.value("-o,--output", "FILE", args.output, "JSON Lines (default: stdout)");
  add_flags(command, *task_named("classify").options, {"top"}, into(args.task.options));
  add_session_flags(command, args);
  add_task_flags(command, args, "classify");
}

}  // namespace ortune::cli
