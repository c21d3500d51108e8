#include "cli/arguments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/commands.h"
#include "cli/values.h"
#include "ortune/version.h"

namespace ortune::cli {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kLoading = "Loading";
constexpr const char* kSettings = "Settings (fixed, whatever a plan says)";
constexpr const char* kTexts = "Texts";

template <class Enum>
std::string name_of(Enum value) {
  return std::string(to_string(value));
}

template <>
std::string name_of(TextFormat value) {
  return value == TextFormat::jsonl ? "jsonl" : "text";
}

template <class Enum, class Target>
CLI::Option* add_choice(CLI::App& command, const std::string& flag, Target& target,
                        const std::vector<Enum>& choices, const std::string& help) {
  Words names(choices.size());
  std::ranges::transform(choices, names.begin(), name_of<Enum>);
  const auto set = [&target, flag, choices, names](const std::string& name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      throw Error(ErrorCode::invalid_argument, fmt::format("`{}` is not valid", flag),
                  fmt::format("its value is `{}`", name),
                  fmt::format("use one of {}", fmt::join(names, ", ")));
    }
    target = choices[static_cast<std::size_t>(found - names.begin())];
  };
  return command.add_option_function<std::string>(flag, set, help)
      ->type_name(fmt::to_string(fmt::join(names, "|")));
}

CLI::Option* add_count(CLI::App& command, const std::string& flag, std::optional<int>& target,
                       int least, const std::string& help) {
  return command.add_option_function<int>(
                    flag, [&target](int value) { target = value; }, help)
      ->check(CLI::Range(least, 1 << 20).description(""))
      ->type_name("N");
}

CLI::Option* add_switch(CLI::App& command, const std::string& name, std::optional<bool>& target,
                        const std::string& help) {
  return command.add_flag_function(
      fmt::format("--{0},!--no-{0}", name), [&target](std::int64_t on) { target = on > 0; }, help);
}

/// A flag that may be given several times, with one value each time.
CLI::Option* add_list(CLI::App& command, const std::string& flag,
                      const std::function<void(const Words&)>& take, const std::string& help) {
  return command.add_option_function<Words>(flag, take, help)->allow_extra_args(false);
}

CLI::Option* add_list(CLI::App& command, const std::string& flag, Words& target,
                      const std::string& help) {
  return add_list(command, flag, [&target](const Words& values) { target = values; }, help);
}

CLI::App& add_command(CLI::App& app, Arguments& args, const std::string& name,
                      void (*run)(const Invocation&), const std::string& help) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.callback([&args, run] { args.command = run; });
  command.add_option("MODEL", args.model, "An .onnx file, a folder, or hf:owner/name[@revision]")
      ->required()
      ->type_name("");
  command.add_flag("--json", args.json, "Print one JSON document, also on failure");
  command.add_flag_callback(
      "-q,--quiet", [&args] { args.verbosity = Verbosity::quiet; },
      "Show only warnings and errors");
  command.add_flag_callback(
      "-v,--verbose", [&args] { args.verbosity = Verbosity::verbose; },
      "Also show details, and ONNX Runtime's own log");
  command.add_option("--file", args.model_options.file, "The graph to use, out of several")
      ->type_name("NAME")
      ->group(kLoading);
  command.add_flag("--offline", args.offline, "Never use the network")->group(kLoading);
  return command;
}

void add_session_options(CLI::App& command, SessionOptions& session) {
  command.add_option("--runtime", session.runtime, "FLAVOUR@VERSION, or the path of a library")
      ->type_name("RUNTIME")
      ->group(kLoading);
  add_list(command, "--provider", session.providers, "The execution provider: auto or cpu")
      ->type_name("NAME")
      ->group(kLoading);
  const auto set_plan = [&session](const std::string& plan) {
    session.use_saved_plan = false;
    session.plan_file = plan == "none" ? "" : plan;
  };
  command.add_option_function<std::string>("--plan", set_plan, "Use this plan, not the saved one")
      ->type_name("FILE|none")
      ->group(kLoading);

  Overrides& fixed = session.overrides;
  for (CLI::Option* option : {
           add_count(command, "--threads", fixed.threads, 1, "Threads in all"),
           add_count(command, "--streams", fixed.streams, 1, "Batches in flight at once"),
           add_count(command, "--batch", fixed.batch, 0, "The most inputs in a batch; 0 for any"),
           add_choice<Optimization>(
               command, "--optimization", fixed.optimization,
               {Optimization::none, Optimization::basic, Optimization::extended, Optimization::all},
               "ONNX Runtime's graph optimisation"),
           add_switch(command, "spinning", fixed.spinning, "Let idle threads spin"),
           add_switch(command, "arena", fixed.arena, "Keep working memory between calls"),
           add_switch(command, "memory-pattern", fixed.memory_pattern,
                      "Remember a memory layout for each shape"),
       }) {
    option->group(kSettings);
  }
}

void add_text_options(CLI::App& command, Arguments& args) {
  add_count(command, "--batch-tokens", args.session.overrides.batch_tokens, 1,
            "The most tokens in a batch")
      ->group(kSettings);
  const auto set_field = [&args](const std::string& field) {
    args.reader.field = field;
    args.reader.format = args.reader.format.value_or(TextFormat::jsonl);
  };
  for (CLI::Option* option : {
           add_choice<TextFormat>(command, "--input-format", args.reader.format,
                                  {TextFormat::text, TextFormat::jsonl},
                                  "Default: by the file's extension"),
           command
               .add_option_function<std::string>("--field", set_field,
                                                 "The JSON member with the text (default: text)")
               ->type_name("NAME"),
           add_choice<Pooling>(
               command, "--pooling", args.embed.pooling,
               {Pooling::mean, Pooling::cls, Pooling::max, Pooling::last, Pooling::graph},
               "Default: what the model declares"),
           add_switch(command, "normalize", args.embed.normalize, "Scale vectors to length 1"),
           add_count(command, "--max-tokens", args.embed.max_tokens, 1, "Cut longer texts here"),
       }) {
    option->group(kTexts);
  }
}

template <class Target>
CLI::Option* add_goal(CLI::App& command, Target& target, const std::string& help) {
  return add_choice<Goal>(command, "--goal", target, {Goal::throughput, Goal::latency}, help);
}

void add_plan_goal(CLI::App& command, Arguments& args) {
  add_goal(command, args.session.goal, "Which saved plan to use (default: the last tuned)")
      ->group(kLoading);
}

void add_tune(CLI::App& app, Arguments& args) {
  CLI::App& command = add_command(app, args, "tune", tune_command,
                                  "Find the fastest correct settings, and save them as a plan");
  TuneOptions& tune = args.tune;
  add_list(command, "--inputs", args.inputs,
           "Real inputs: texts, .npz, [NAME=].npy, or a folder of them (default: generated)")
      ->type_name("PATH");
  add_list(
      command, "--shapes",
      [&tune](const Words& values) {
        for (const std::string& value : values) parse_shapes(value, tune.shapes);
      },
      "The shapes of generated inputs")
      ->type_name("NAME:1x3x224x224");
  add_goal(command, tune.goal, "Default: throughput");
  add_choice<Accuracy>(command, "--accuracy", tune.accuracy,
                       {Accuracy::exact, Accuracy::close, Accuracy::fast},
                       "The loosest to consider");
  command
      .add_option_function<std::string>(
          "--budget", [&tune](const std::string& text) { tune.budget = parse_duration(text); },
          "How long to take (default: 60s)")
      ->type_name("TIME");
  add_list(
      command, "--max-relative-error",
      [&tune](const Words& values) {
        for (const std::string& value : values) parse_error_limit(value, tune.gate);
      },
      "The gate's limit (default: 1e-4)")
      ->type_name("[OUTPUT=]X");
  command
      .add_option("--min-invariance", tune.gate.min_invariance,
                  "The least cosine between a text alone and batched (default: 0.9999)")
      ->check(CLI::Range(0.0, 1.0).description(""))
      ->type_name("X");
  command.add_option("-o,--output", args.output, "Also write the plan here")->type_name("FILE");
  add_session_options(command, args.session);
  add_text_options(command, args);
}

void add_embed(CLI::App& app, Arguments& args) {
  CLI::App& command = add_command(app, args, "embed", embed_command, "Turn texts into vectors");
  command.add_option("FILE", args.inputs, "One text a line, or JSON Lines; - is standard input")
      ->type_name("");
  add_list(command, "--text", args.texts, "A text to embed, before those of any file");
  command.add_option("-o,--output", args.output, ".npy or .jsonl (default: JSON Lines on stdout)")
      ->type_name("FILE");
  add_session_options(command, args.session);
  add_plan_goal(command, args);
  add_text_options(command, args);
  command
      .add_flag("--force-batching", args.embed.force_batching,
                "Batch even if that changes this model's vectors")
      ->group(kTexts);
}

void add_run(CLI::App& app, Arguments& args) {
  CLI::App& command = add_command(app, args, "run", run_command, "Run any model on NumPy arrays");
  add_list(command, "--inputs", args.inputs, "An .npz file, or an .npy file for each input")
      ->type_name("[NAME=]PATH");
  command.add_option("-o,--output", args.output, ".npz or .npy (default: print the outputs)")
      ->type_name("FILE");
  add_list(command, "--output-name", args.output_names, "Compute only this output")
      ->type_name("NAME");
  add_session_options(command, args.session);
  add_plan_goal(command, args);
}

/// Names the first word that nothing took, and what may have been meant.
void reject_extras(const CLI::App& scope, const std::string& usage) {
  Words extras = scope.remaining();
  std::erase(extras, "--");
  if (extras.empty()) return;
  const std::string word =
      extras[0].starts_with('-') ? extras[0].substr(0, extras[0].find('=')) : extras[0];
  Words known;
  for (const CLI::Option* option : scope.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  for (const CLI::App* command : scope.get_subcommands({})) known.push_back(command->get_name());

  std::string kind = scope.get_parent() == nullptr ? "unknown command" : "unexpected argument";
  if (word.starts_with('-')) kind = "unknown flag";
  const std::string meant = nearest(word, known);
  throw Error(ErrorCode::invalid_argument, fmt::format("{} `{}`", kind, word),
              fmt::format("`{}` does not take it", usage),
              meant.empty() ? fmt::format("`{} --help` lists what it takes", usage)
                            : fmt::format("did you mean `{}`?", meant));
}

/// CLI11 would take the word after `--flag=` as its value, and wants the words last to first.
Words for_parser(const Words& words) {
  Words split;
  for (const std::string& word : words) {
    const bool is_value = !split.empty() && split.back() == "--text";
    if (!is_value && word.starts_with("--") && word.find('=') == word.size() - 1) {
      split.insert(split.end(), {word.substr(0, word.size() - 1), ""});
    } else {
      split.push_back(word);
    }
  }
  return {split.rbegin(), split.rend()};
}

std::string help_of(const CLI::App& app) {
  constexpr std::string_view kNegation = "{false}";  // CLI11's mark on `--no-` flags.
  std::string help = app.help();
  for (auto at = help.find(kNegation); at != std::string::npos; at = help.find(kNegation)) {
    help.replace(at, kNegation.size(), kNegation.size(), ' ');
  }
  return help;
}

}  // namespace

Arguments parse_arguments(const Words& words) {
  Arguments args{.session = SessionOptions::from_environment()};
  args.session.accuracy = Accuracy::fast;  // The command line follows the last plan tuned.
  CLI::App app("Finds the fastest correct way to run an ONNX model on this machine.", "ortune");
  app.allow_extras()->require_subcommand(0, 1);
  app.set_version_flag("--version", fmt::format("ortune {}", version()));
  app.get_formatter()->column_width(34);
  add_tune(app, args);
  add_embed(app, args);
  add_run(app, args);
  add_command(app, args, "inspect", inspect_command, "Describe a model without running it");

  const auto usage = [&] {
    return app.get_subcommands().empty() ? "ortune"
                                         : "ortune " + app.get_subcommands()[0]->get_name();
  };
  const auto check_extras = [&] {
    reject_extras(app, "ortune");
    for (const CLI::App* command : app.get_subcommands()) reject_extras(*command, usage());
  };
  try {
    Words reversed = for_parser(words);
    app.parse(reversed);
  } catch (const CLI::CallForVersion& request) {
    return {.help = fmt::format("{}\n", request.what())};
  } catch (const CLI::Success&) {
    return {.help = help_of(app)};
  } catch (const CLI::ParseError& error) {
    check_extras();
    throw Error(ErrorCode::invalid_argument, "wrong usage", error.what(),
                fmt::format("see `{} --help`", usage()));
  }
  check_extras();
  if (!args.command) {
    throw Error(ErrorCode::invalid_argument, "no command was given",
                "ortune needs one of tune, embed, run and inspect", "see `ortune --help`");
  }
  return args;
}

}  // namespace ortune::cli
