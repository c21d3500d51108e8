#include "cli/arguments.h"

#include "cli/common_flags.h"
#include "cli/manual.h"
#include "cli/options_page.h"

namespace ortune::cli {
namespace {

void add_serve(const Flags& program, Arguments& args) {
  const Flags command = add_command(
      program, args, {"serve", "Serve models over HTTP, as OpenAI and KServe do", serve_command});
  add_serve_flags(command, args);
  add_file_flags(command, args);
  add_session_flags(command, args);
  add_any_task_flags(command, args);
  for (const std::string kind : {"query", "document"}) {
    const auto take = [set = into(args.task.options), kind](const std::string& text) {
      set("prompts", std::map<std::string, std::string>{{kind, text}});
    };
    command.under(kTexts).value("--" + kind + "-prompt", "TEXT", take,
                                "The prompt for requests whose `input_type` is " + kind);
  }
}

std::string manual_in(const std::string& format, const Usage& usage) {
  if (format == "man") return man_page(usage);
  if (format == "options") return options_page(usage);
  if (format == "bash" || format == "zsh" || format == "fish") return completions(usage, format);
  throw Error(ErrorCode::invalid_argument, "there is no such manual",
              "its format is `" + format + "`", "use one of man, options, bash, zsh, fish");
}

}  // namespace

Arguments parse_arguments(const Words& words) {
  Arguments args;
  args.options = OptionValues::of(SessionOptions::from_environment());
  std::string format;
  std::string manual;
  const auto declare = [&](const Flags& program) {
    for (const auto add : {add_tune, add_embed, add_rerank, add_classify, add_transcribe, add_run,
                           add_explain, add_bench, add_serve, add_export, add_bundle, add_inspect,
                           add_doctor, add_providers, add_runtime, add_cache}) {
      add(program, args);
    }
    program
        .command("manual", "Print the man page, the reference of options, or shell completions",
                 [program, &format, &manual] { manual = manual_in(format, program.usage()); })
        .positional("FORMAT", format, true, "man, options, bash, zsh or fish");
    program.gather_read_files(args.read_files);
  };
  args.help =
      parse(words, "Finds the fastest correct way to run an ONNX model on this machine.", declare);
  if (args.help.empty()) args.help = manual;
  if (!args.help.empty()) return {.help = args.help};
  if (args.task.prompt && args.task.options.has("prompt_name")) {
    throw Error(ErrorCode::invalid_argument, "`--prompt` and `--prompt-name` both pick a prompt",
                "only one can be used", "leave out one of them");
  }
  return args;
}

}  // namespace ortune::cli
