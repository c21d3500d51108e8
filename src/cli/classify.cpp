#include <algorithm>

#include "base/clock.h"
#include "cli/common_flags.h"
#include "cli/loading.h"
#include "cli/pictures.h"
#include "cli/result_lines.h"
#include "cli/texts.h"

namespace ortune::cli {
namespace {

Outcome classify_pictures(const Invocation& call, const Model& model, const Task& task) {
  Pictures pictures(call);
  ResultLines lines(call);
  const auto loaded = task.load(call.context, load_options(call, model, task));
  const Call prepared = loaded->call({});
  const auto take = [&](std::size_t index, const Result& result) {
    lines.add({{"file", pictures.files()[index]}, {"classes", document(result)}});
  };
  const Json summary = pictures.run(
      *loaded, prepared,
      {"classifying", "classified", take, [&](Json entry) { lines.add(std::move(entry), true); }});
  lines.finish(model, *loaded, prepared, summary);
  return pictures.outcome();
}

Outcome classify_texts(const Invocation& call, const Model& model, const Task& task) {
  Texts texts(call);
  ResultLines lines(call);
  const auto loaded = task.load(call.context, load_options(call, model, task));
  const Call prepared = loaded->call({});
  const auto take = [&](std::size_t index, const Result& result) {
    lines.add({{"index", index}, {"classes", document(result)}});
  };
  const Stopwatch watch;
  const EmbedStats stats =
      loaded->stream(prepared, [&] { return texts.next(); }, take, "classifying");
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
