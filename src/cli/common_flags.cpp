#include "cli/common_flags.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/named.h"
#include "base/suggest.h"
#include "cli/values.h"
#include "ortune/rewrites.h"
#include "tasks/list.h"

namespace ortune::cli {
namespace {

RewriteInfo rewrite_named(const std::string& name) {
  const auto all = list_rewrites();
  if (const RewriteInfo* found = find_named(all, name)) return *found;
  throw Error(ErrorCode::invalid_argument, "`--rewrite` is not valid",
              fmt::format("`{}` is not a rewrite, or only `ortune tune` can set it up", name),
              suggest(name, names_of(all)));
}

void add_raw_audio_flags(const Flags& command, RawAudio& raw) {
  const Flags flags = command.under("Raw audio (pipes with no header; .raw and .pcm files)");
  flags.count("--sample-rate", raw.rate, "Samples a second (default: 16000)");
  flags.count("--channels", raw.channels, "Interleaved channels (default: 1)");
  flags.choice("--sample-format", {"u8", "s16", "s24", "s32", "f32"}, raw.format,
               "Little-endian (default: s16)");
}

void add_flags_of(const TaskSpec& task, const Flags& command, Arguments& args) {
  const Schema& schema = *task.options;
  add_flags(command, schema, into(args.task.options));
  // These two options cannot be typed in as they are, so task_request() makes them.
  const Flags own = command.under(std::string(schema.title));
  if (schema.find("prompts") != nullptr && !command.has("--prompt")) {
    own.value(
        "--prompt", "TEXT", [&args](const std::string& text) { args.task.prompt = text; },
        "Put this in front of each input, instead of the model's prompt");
  }
  if (schema.find("labels") != nullptr && !command.has("--labels")) {
    own.value("--labels", "FILE", args.task.labels,
              "The names of the classes, one a line; for two towers, what to choose among");
  }
  const auto takes = [&](InputKind kind) { return std::ranges::count(task.inputs, kind) > 0; };
  if (takes(InputKind::text) && !command.has("--field")) add_reader_flags(command, args);
  if (takes(InputKind::audio) && !command.has("--channels")) {
    add_raw_audio_flags(command, args.raw_audio);
  }
}

}  // namespace

Flags add_command(const Flags& parent, Arguments& args, const Command& command) {
  Flags flags =
      parent.command(command.name, command.help, [&args, command] { args.command = command; });
  flags.toggle("--json", args.json, "Print one JSON document, also on failure");
  flags.toggle(
      "-q,--quiet", [&args] { args.verbosity = Verbosity::quiet; },
      "Show only warnings and errors");
  flags.toggle(
      "-v,--verbose", [&args] { args.verbosity = Verbosity::verbose; },
      "Also show details, and ONNX Runtime's own log");
  flags.toggle("--offline", args.offline, "Never use the network");
  return flags;
}

Flags add_model_command(const Flags& parent, Arguments& args, const Command& command) {
  Flags flags = add_command(parent, args, command);
  flags.positional("MODEL", args.model, true, kModelHelp);
  add_file_flags(flags, args);
  return flags;
}

void add_file_flags(const Flags& command, Arguments& args) {
  add_flags(command, schema_of<ModelOptions>(), into(args.model_options));
}

void add_plan_flags(const Flags& command, Arguments& args) {
  const Flags loading = command.under(kLoading);
  add_flags(loading, schema_of<SessionOptions>(), {"runtime", "providers", "plan"},
            into(args.options));
  loading.value("--config", "FILE|none", args.config, "Use this file, not the nearest ortune.toml");
  add_flags(command, schema_of<ShapeRanges>(), into(args.options));
}

void add_recipe_flags(const Flags& command, Arguments& args) {
  const Flags loading = command.under(kLoading);
  add_flags(loading, schema_of<SessionOptions>(), {"goal", "accuracy"}, into(args.options));
  const auto take = [set = into(args.options)](const Words& names) {
    for (const std::string& name : names) rewrite_named(name);
    set("rewrites", names);
  };
  loading.list("--rewrite", "NAME", take,
               "Rewrite the graph, such as by fuse, instead of as the plan says");
}

void add_session_flags(const Flags& command, Arguments& args) {
  add_plan_flags(command, args);
  add_recipe_flags(command, args);
  add_flags(command, schema_of<Overrides>(), into(args.options));
  add_flags(command, schema_of<SessionOptions>(), into(args.options));
}

void add_task_flags(const Flags& command, Arguments& args, std::string_view name) {
  for (const TaskSpec* task : all_tasks()) {
    if (task->command == name) add_flags_of(*task, command, args);
  }
}

void add_any_task_flags(const Flags& command, Arguments& args) {
  Words names;
  for (const TaskSpec* task : all_tasks()) names.emplace_back(task->name);
  command.one_of(
      "--task", names, [&args](std::size_t index) { args.task.name = all_tasks()[index]->name; },
      "Default: by the model's files");
  for (const TaskSpec* task : all_tasks()) add_flags_of(*task, command, args);
}

void add_reader_flags(const Flags& command, Arguments& args) {
  const Flags texts = command.under(kTexts);
  texts.choice("--input-format", {"text", "jsonl", "csv", "tabs"}, args.reader.format,
               "Default: by the file's extension");
  texts.value("--field", "NAME", args.reader.field,
              "The JSON member or the column with the text (default: text)");
}

void add_text_inputs(const Flags& command, Arguments& args, const std::string& help) {
  command.positional("FILE", args.inputs, false, help);
  command.list("--text", "TEXT", args.texts, "A text, before those of any file");
}

void add_chunk_flags(const Flags& command, Arguments& args) {
  const auto from_zero = [](std::string_view flag, const std::string& text) {
    return text == "0" ? 0 : parse_count(flag, text);
  };
  const Flags texts = command.under(kTexts);
  texts.parsed(
      "--chunk", "TOKENS", args.chunks.tokens, parse_count,
      "Cut each text, and each file of a folder, at line ends into chunks of at most this many");
  texts.parsed("--overlap", "TOKENS", args.chunks.overlap, from_zero,
               "Start a chunk with up to this many from the one before");
}

void add_real_inputs_flag(const Flags& command, Arguments& args) {
  command.list("--inputs", "PATH", args.inputs,
               "Real inputs: texts, pictures, audio, .npz, [NAME=].npy, or a folder of them "
               "(default: generated)");
  add_chunk_flags(command, args);
}

void add_report_flag(const Flags& command, Arguments& args) {
  command.value("--report", "FILE", args.report, "Also write an HTML page with charts");
}

void add_limit_flag(const Flags& command, std::string_view name, std::string_view by_output,
                    const SetOption& set) {
  const OptionField& field = *schema_of<Gate>().find(name);
  const auto take = [&field, by_output, set](const Words& texts) {
    const std::string flag = field.flag_name();
    const char* hint = "write a number such as `1e-3`, or `OUTPUT=1e-3`";
    std::map<std::string, double> outputs;
    for (const std::string& text : texts) {
      const std::size_t equals = text.rfind('=');
      const std::string number = text.substr(equals + 1);
      const double limit = field.kind == OptionKind::share ? parse_share(flag, number)
                                                           : parse_number(flag, number, hint);
      if (limit < 0) reject_value(flag, text, hint);
      if (equals == std::string::npos) {
        set(field.name, limit);
      } else {
        outputs[text.substr(0, equals)] = limit;
      }
    }
    set(by_output, outputs);
  };
  command.list(field.flag_name(), "[OUTPUT=]X", take, std::string(field.help));
}

void warn_of_rewrites(const Invocation& call) {
  const Recipe recipe = call.args.options.as<SessionOptions>().recipe.value_or(Recipe());
  for (const Rewrite& rewrite : recipe.rewrites) {
    if (!rewrite_named(rewrite.name).lossy) continue;
    call.console.log(LogLevel::warning,
                     fmt::format("`{}` changes the answers, and no gate has checked by how much; "
                                 "`ortune tune` does",
                                 rewrite.name));
  }
}

}  // namespace ortune::cli
