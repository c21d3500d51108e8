#include "cli/arguments.h"

#include "cli/common_flags.h"

namespace ortune::cli {

Arguments parse_arguments(const Words& words) {
  Arguments args;
  args.session = SessionOptions::from_environment();
  args.session.accuracy = Accuracy::fast;  // The command line follows the last plan tuned.
  args.help = parse(words, "Finds the fastest correct way to run an ONNX model on this machine.",
                    [&](const Flags& program) {
                      add_model_commands(program, args);
                      add_machine_commands(program, args);
                    });
  if (!args.help.empty()) return {.help = args.help};
  return args;
}

}  // namespace ortune::cli
