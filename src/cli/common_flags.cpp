#include "cli/common_flags.h"

#include "cli/values.h"

namespace ortune::cli {
namespace {

constexpr const char* kSettings = "Settings (fixed, whatever a plan says)";

void add_shape_flags(const Flags& command, ShapeRanges& ranges) {
  command.list(
      "--dim", "NAME=MIN:OPT:MAX",
      [&ranges](const std::string& value) { parse_dims(value, ranges.dims); },
      "The sizes of a named dimension");
  const auto add = [&](const char* flag, std::map<std::string, Shape>& shapes, const char* help) {
    command.list(
        flag, "INPUT:1x3x224x224",
        [flag, &shapes](const std::string& value) { parse_shapes(flag, value, shapes); }, help);
  };
  add("--shapes", ranges.shapes, "The shapes of inputs");
  add("--min-shapes", ranges.min_shapes, "Their smallest");
  add("--opt-shapes", ranges.opt_shapes, "Their usual");
  add("--max-shapes", ranges.max_shapes, "Their largest");
}

}  // namespace

Flags add_command(const Flags& parent, Arguments& args, const std::string& name, Command run,
                  const std::string& help) {
  Flags command = parent.command(name, help, [&args, run] { args.command = run; });
  command.toggle("--json", args.json, "Print one JSON document, also on failure");
  command.toggle(
      "-q,--quiet", [&args] { args.verbosity = Verbosity::quiet; },
      "Show only warnings and errors");
  command.toggle(
      "-v,--verbose", [&args] { args.verbosity = Verbosity::verbose; },
      "Also show details, and ONNX Runtime's own log");
  command.toggle("--offline", args.offline, "Never use the network");
  return command;
}

void add_file_flag(const Flags& command, Arguments& args) {
  command.under(kLoading).value("--file", "NAME", args.model_options.file,
                                "The graph to use, out of several");
  command.under(kLoading).value("--module", "NAME", args.model_options.module,
                                "The same by its name, such as encoder");
}

void add_target_flags(const Flags& command, Arguments& args) {
  const Flags loading = command.under(kLoading);
  loading.value("--runtime", "RUNTIME", args.session.runtime,
                "FLAVOUR@VERSION, or the path of a library");
  loading.list("--provider", "NAME[:KEY=VALUE,...]", args.session.providers,
               "An execution provider; several share the graph, in order");
}

void add_plan_flags(const Flags& command, Arguments& args) {
  add_target_flags(command, args);
  SessionOptions& session = args.session;
  const auto set_plan = [&session](const std::string& plan) {
    session.use_saved_plan = false;
    session.plan_file = plan == "none" ? "" : plan;
  };
  const Flags loading = command.under(kLoading);
  loading.value("--plan", "FILE|none", set_plan, "Use this plan, not the saved one");
  loading.value("--config", "FILE|none", args.config, "Use this file, not the nearest ortune.toml");

  add_shape_flags(command.under("Shapes (for profiles and warm-up; one size fixes a dimension)"),
                  session.ranges);
}

void add_session_flags(const Flags& command, Arguments& args, bool with_batch) {
  add_plan_flags(command, args);
  command.under(kLoading).on_off("cache", args.session.cache,
                                 "Keep compiled and optimised graphs in the store");
  const Flags settings = command.under(kSettings);
  Overrides& fixed = args.session.overrides;
  settings.count("--threads", fixed.threads, 1, "Threads in all");
  settings.count("--streams", fixed.streams, 1, "Batches in flight at once");
  if (with_batch) {
    settings.count("--batch", fixed.batch, 0, "The most inputs in a batch; 0 for any");
  }
  const auto buckets = [&](const std::string& flag, std::optional<std::vector<int>>& target,
                           const char* help) {
    const auto take = [flag, &target](const std::string& text) {
      target = text == "none" ? std::vector<int>() : parse_sizes(flag, text);
    };
    settings.value(flag, "SIZES|none", take, help);
  };
  buckets("--buckets", fixed.buckets, "Batch sizes that each get a session of fixed shape");
  buckets("--length-buckets", fixed.length_buckets, "The same for the tokens of a text");
  settings.toggle("--lazy-buckets", args.session.lazy_buckets,
                  "Compile each when it is first needed");
  settings.on_off("assume-independent-rows", fixed.assume_independent_rows,
                  "Cut, merge and pad rows even if the graph does not prove that safe");
  settings.choice<Optimization>(
      "--optimization", fixed.optimization,
      {Optimization::none, Optimization::basic, Optimization::extended, Optimization::all},
      "ONNX Runtime's graph optimisation");
  settings.on_off("spinning", fixed.spinning, "Let idle threads spin");
  settings.on_off("arena", fixed.arena, "Keep working memory between calls");
  settings.on_off("memory-pattern", fixed.memory_pattern,
                  "Remember a memory layout for each shape");
}

void add_reader_flags(const Flags& command, Arguments& args) {
  const Flags texts = command.under(kTexts);
  TextReaderOptions& reader = args.reader;
  const auto set_format = [&reader](std::size_t index) {
    reader.format = static_cast<TextFormat>(index);
  };
  texts.one_of("--input-format", {"text", "jsonl", "csv", "tabs"}, set_format,
               "Default: by the file's extension");
  texts.value("--field", "NAME", reader.field,
              "The JSON member or the column with the text (default: text)");
}

void add_text_flags(const Flags& command, Arguments& args) {
  command.under(kSettings).count("--batch-tokens", args.session.overrides.batch_tokens, 1,
                                 "The most tokens in a batch");
  add_reader_flags(command, args);
  command.under(kTexts).count("--max-tokens", args.embed.max_tokens, 1, "Cut longer texts here");
}

void add_vector_flags(const Flags& command, Arguments& args) {
  const Flags texts = command.under(kTexts);
  texts.choice<Pooling>("--pooling", args.embed.pooling,
                        {Pooling::mean, Pooling::cls, Pooling::max, Pooling::last, Pooling::graph},
                        "Default: what the model declares");
  texts.on_off("normalize", args.embed.normalize, "Scale vectors to length 1");
}

void add_real_inputs_flag(const Flags& command, Arguments& args) {
  command.list("--inputs", "PATH", args.inputs,
               "Real inputs: texts, pictures, audio, .npz, [NAME=].npy, or a folder of them "
               "(default: generated)");
}

void add_error_limit_flag(const Flags& command, Gate& gate) {
  command.list(
      "--max-relative-error", "[OUTPUT=]X",
      [&gate](const std::string& value) { parse_error_limit(value, gate); },
      "The gate's limit (default: 1e-4)");
}

}  // namespace ortune::cli
