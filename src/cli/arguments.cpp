#include "cli/arguments.h"

#include <algorithm>
#include <array>

#include "cli/common_flags.h"
#include "cli/manual.h"

namespace ortune::cli {
namespace {

/// Declaring flags takes milliseconds, so if `first_word` is a command, only that one is declared.
void add_commands(const Flags& program, Arguments& args, const std::string& first_word) {
  using Entry = std::pair<std::string_view, void (*)(const Flags&, Arguments&)>;
  constexpr auto kCommands = std::to_array<Entry>({{"tune", add_tune},
                                                   {"embed", add_embed},
                                                   {"rerank", add_rerank},
                                                   {"classify", add_classify},
                                                   {"detect", add_detect},
                                                   {"transcribe", add_transcribe},
                                                   {"run", add_run},
                                                   {"explain", add_explain},
                                                   {"bench", add_bench},
                                                   {"serve", add_serve},
                                                   {"convert", add_convert},
                                                   {"export", add_export},
                                                   {"bundle", add_bundle},
                                                   {"inspect", add_inspect},
                                                   {"doctor", add_doctor},
                                                   {"providers", add_providers},
                                                   {"runtime", add_runtime},
                                                   {"plan", add_plan},
                                                   {"cache", add_cache}});
  const bool named = std::ranges::count(kCommands, first_word, &Entry::first) > 0;
  for (const auto& [name, add] : kCommands) {
    if (!named || name == first_word) add(program, args);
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
    add_commands(program, args, words.empty() ? "" : words[0]);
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
