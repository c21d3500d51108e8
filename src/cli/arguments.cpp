#include "cli/arguments.h"

#include "cli/common_flags.h"
#include "cli/manual.h"

namespace ortune::cli {
namespace {

void add_manual(const Flags& program, std::string& format, std::string& text) {
  const auto write = [program, &format, &text] {
    if (format != "man" && format != "bash" && format != "zsh" && format != "fish") {
      throw Error(ErrorCode::invalid_argument, "there is no such manual",
                  "its format is `" + format + "`", "use one of man, bash, zsh, fish");
    }
    text = format == "man" ? man_page(program.usage()) : completions(program.usage(), format);
  };
  program.command("manual", "Print the man page, or completions for a shell", write)
      .positional("FORMAT", format, true, "man, bash, zsh or fish");
}

}  // namespace

Arguments parse_arguments(const Words& words) {
  Arguments args;
  args.session = SessionOptions::from_environment();
  args.session.accuracy = Accuracy::fast;  // The command line follows the last plan tuned.
  std::string format;
  std::string manual;
  args.help = parse(words, "Finds the fastest correct way to run an ONNX model on this machine.",
                    [&](const Flags& program) {
                      add_model_commands(program, args);
                      add_machine_commands(program, args);
                      add_manual(program, format, manual);
                      program.gather_read_files(args.read_files);
                    });
  if (args.help.empty()) args.help = manual;
  if (!args.help.empty()) return {.help = args.help};
  if (args.prompt && !args.embed.prompt_name.empty()) {
    throw Error(ErrorCode::invalid_argument, "`--prompt` and `--prompt-name` both pick a prompt",
                "only one can be used", "leave out one of them");
  }
  if (args.prompt) args.embed.prompts[args.embed.kind] = *args.prompt;
  return args;
}

}  // namespace ortune::cli
