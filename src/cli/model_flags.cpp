// The commands that take a model.

#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/images.h"
#include "cli/rewriting.h"
#include "cli/values.h"
#include "ortune/cache.h"

namespace ortune::cli {
namespace {

Flags add_model_command(const Flags& program, Arguments& args, const std::string& name, Command run,
                        const std::string& help) {
  Flags command = add_command(program, args, name, run, help);
  command.positional("MODEL", args.model, true, kModelHelp);
  add_file_flag(command, args);
  return command;
}

void add_recipe_flags(const Flags& command, Arguments& args) {
  command.under(kLoading).choice<Goal>("--goal", args.session.goal,
                                       {Goal::throughput, Goal::latency},
                                       "Which saved plan to use (default: the last tuned)");
  command.under(kLoading).choice<Accuracy>(
      "--accuracy", args.session.accuracy, {Accuracy::exact, Accuracy::close, Accuracy::fast},
      "The loosest saved plan to use (default: the last tuned)");
  add_rewrite_flag(command, args);
}

/// For the commands that use a plan, and do not make one.
void add_use_flags(const Flags& command, Arguments& args) {
  command.under(kLoading).on_off("fallback", args.session.fallback,
                                 "If a provider cannot start, try the next, then the CPU");
  add_recipe_flags(command, args);
}

void add_query_flag(const Flags& command, Arguments& args, const std::string& help) {
  command.value("--query", "TEXT", [&args](const std::string& text) { args.query = text; }, help);
}

void add_prompt_flags(const Flags& command, Arguments& args) {
  const Flags texts = command.under(kTexts);
  texts.choice<TextKind>("--as", args.embed.kind, {TextKind::query, TextKind::document},
                         "Use the model's prompt for this kind of text");
  texts.value("--prompt-name", "NAME", args.embed.prompt_name,
              "Use the model's prompt of this name");
  texts.value(
      "--prompt", "TEXT", [&args](const std::string& text) { args.prompt = text; },
      "Put this in front of each text instead");
  texts.count("--dimensions", args.embed.dimensions, 1, "Keep only the first so many");
}

void add_truncate_flag(const Flags& command, Arguments& args) {
  command.under(kTexts).toggle(
      "--no-truncate", [&args] { args.embed.truncate = false; },
      "Refuse a text that is too long, instead of cutting it");
}

/// For the commands that take any kind of model.
void add_task_flags(const Flags& command, Arguments& args) {
  const Words tasks{"embed", "rerank", "transcribe", "classify", "tensors"};
  command.one_of(
      "--task", tasks, [&args, tasks](std::size_t index) { args.task = tasks[index]; },
      "Default: by the model's files");
  add_text_flags(command, args);
  add_vector_flags(command, args);
  add_prompt_flags(command, args);
  add_query_flag(command.under(kTexts), args, "For rerank (default: the start of the first text)");
  add_image_flags(command, args);
  add_speech_flags(command, args.speech);
}

/// For the commands that take texts.
void add_text_inputs(const Flags& command, Arguments& args) {
  command.positional("FILE", args.inputs, false,
                     "One text a line, JSON Lines or CSV; - is standard input");
  command.list("--text", "TEXT", args.texts, "A text, before those of any file");
  add_session_flags(command, args);
  add_use_flags(command, args);
  add_text_flags(command, args);
  add_truncate_flag(command, args);
  command.under(kTexts).toggle("--force-batching", args.embed.force_batching,
                               "Batch even if that changes this model's results");
}

void add_gate_flags(const Flags& flags, Gate& gate) {
  add_error_limit_flag(flags, gate);
  flags.share("--min-invariance", gate.min_invariance,
              "The least cosine between an input alone and batched (default: 0.9999)");
  flags.list(
      "--min-cosine", "[OUTPUT=]X",
      [&gate](const std::string& text) { parse_cosine_limit(text, gate); },
      "For the worst embedding or output (default, as for those below: by --accuracy)");
  const auto limit = [&](const std::string& flag, std::optional<double>& target, const char* help) {
    flags.value(
        flag, "X", [flag, &target](const std::string& text) { target = parse_share(flag, text); },
        help);
  };
  limit("--min-mean-cosine", gate.min_mean_cosine, "For embeddings");
  limit("--min-spearman", gate.min_spearman, "For a reranker's scores");
  limit("--min-top1", gate.min_top1, "The share of pictures that must keep their class");
  limit("--max-word-error", gate.max_word_error, "The share of words that may change");
}

void add_report_flag(const Flags& command, Arguments& args) {
  command.value("--report", "FILE", args.report, "Also write an HTML page with charts");
}

void add_p95_flag(const Flags& command, Arguments& args, const std::string& help) {
  command.value(
      "--max-p95", "TIME",
      [&args](const std::string& text) { args.tune.max_p95 = parse_duration("--max-p95", text); },
      help);
}

void add_tune(const Flags& program, Arguments& args) {
  const Flags command =
      add_model_command(program, args, "tune", tune_command,
                        "Find the fastest correct settings, and save them as a plan");
  TuneOptions& tune = args.tune;
  add_real_inputs_flag(command, args);
  command.choice<Goal>("--goal", args.session.goal, {Goal::throughput, Goal::latency},
                       "Default: throughput");
  command.choice<Accuracy>("--accuracy", tune.accuracy,
                           {Accuracy::exact, Accuracy::close, Accuracy::fast},
                           "The loosest to consider");
  command.value(
      "--budget", "TIME",
      [&tune](const std::string& text) { tune.budget = parse_duration("--budget", text); },
      "How long to take (default: 60s)");
  command.value(
      "--compile-budget", "TIME",
      [&tune](const std::string& text) {
        tune.compile_budget = parse_duration("--compile-budget", text);
      },
      "How long providers may compile, on top of that (default: 5m)");
  command.value("-o,--output", "FILE", args.output, "Also write the plan here");
  add_report_flag(command, args);
  add_p95_flag(command, args, "The longest that a batch may take");
  command.value(
      "--max-memory", "SIZE",
      [&tune](const std::string& text) { tune.max_memory = parse_size(text); },
      "The most that a running process may take");
  add_gate_flags(command.under("Gate"), tune.gate);
  add_session_flags(command, args);
  add_task_flags(command, args);
}

void add_embed(const Flags& program, Arguments& args) {
  const Flags command =
      add_model_command(program, args, "embed", embed_command, "Turn texts into vectors");
  command.value("-o,--output", "FILE", args.output,
                ".npy or .jsonl (default: JSON Lines on stdout)");
  add_text_inputs(command, args);
  add_vector_flags(command, args);
  add_prompt_flags(command, args);
}

void add_rerank(const Flags& program, Arguments& args) {
  const Flags command = add_model_command(program, args, "rerank", rerank_command,
                                          "Order documents by how well they answer a query");
  add_query_flag(command, args, "What the documents are scored against");
  command.count("--top", args.top, 1, "Print only the best so many");
  add_text_inputs(command, args);
}

void add_classify(const Flags& program, Arguments& args) {
  const Flags command =
      add_model_command(program, args, "classify", classify_command, "Say what images show");
  add_classify_flags(command, args);
  add_use_flags(command, args);
}

void add_transcribe(const Flags& program, Arguments& args) {
  const Flags command = add_model_command(program, args, "transcribe", transcribe_command,
                                          "Turn speech into text with a Whisper model");
  add_transcript_flags(command, args);
  add_session_flags(command, args);
  add_use_flags(command, args);
}

void add_run(const Flags& program, Arguments& args) {
  const Flags command =
      add_model_command(program, args, "run", run_command, "Run any model on NumPy arrays");
  command.list("--inputs", "[NAME=]PATH", args.inputs,
               "An .npz file, or an .npy file for each input");
  command.value("-o,--output", "FILE", args.output, ".npz or .npy (default: print the outputs)");
  command.list("--output-name", "NAME", args.output_names, "Compute only this output");
  add_session_flags(command, args);
  add_use_flags(command, args);
}

void add_export(const Flags& program, Arguments& args) {
  const Flags command = add_model_command(program, args, "export", export_command,
                                          "Write the tuned graph as an ONNX file");
  command.value("-o,--output", "FILE", args.output, "The .onnx file to write");
  command.toggle("--external-data", args.external_data,
                 "Put the weights into FILE.data (default: only over 2 GB)");
  add_plan_flags(command, args);
  add_recipe_flags(command, args);
}

void add_explain(const Flags& program, Arguments& args) {
  const Flags command = add_model_command(program, args, "explain", explain_command,
                                          "Show where each node ran, and why");
  add_real_inputs_flag(command, args);
  add_report_flag(command, args);
  command.list("--require-provider", "NAME[:SHARE]", args.required,
               "Exit with status 3 if less of the time ran there (default: 95%)");
  add_session_flags(command, args);
  add_use_flags(command, args);
  add_task_flags(command, args);
}

void add_bench(const Flags& program, Arguments& args) {
  const Flags command = add_model_command(program, args, "bench", bench_command,
                                          "Time a model, or several ways to run it");
  add_real_inputs_flag(command, args);
  add_bench_flags(command, args.bench);
  add_p95_flag(command.under("Results"), args, "Exit with status 3 if a row's p95 is longer");
  add_report_flag(command.under("Results"), args);
  add_session_flags(command, args, false);
  add_use_flags(command, args);
  add_task_flags(command, args);
}

void add_serve(const Flags& program, Arguments& args) {
  const Flags command = add_command(program, args, "serve", serve_command,
                                    "Serve models over HTTP, as OpenAI and KServe do");
  add_serve_flags(command, args);
  add_file_flag(command, args);
  add_session_flags(command, args);
  add_use_flags(command, args);
  add_task_flags(command, args);
  add_truncate_flag(command, args);
  for (const TextKind kind : {TextKind::query, TextKind::document}) {
    const std::string name(to_string(kind));
    command.under(kTexts).value(
        "--" + name + "-prompt", "TEXT",
        [&args, kind](const std::string& text) { args.embed.prompts[kind] = text; },
        "The prompt for requests whose `input_type` is " + name);
  }
}

}  // namespace

void add_model_commands(const Flags& program, Arguments& args) {
  add_tune(program, args);
  add_embed(program, args);
  add_rerank(program, args);
  add_classify(program, args);
  add_transcribe(program, args);
  add_run(program, args);
  add_explain(program, args);
  add_bench(program, args);
  add_serve(program, args);
  add_export(program, args);
  add_bundle(program, args);
  add_model_command(program, args, "inspect", inspect_command,
                    "Describe a model without running it");
}

}  // namespace ortune::cli
