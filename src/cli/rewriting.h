#pragma once

#include "cli/commands.h"
#include "cli/parser.h"

namespace ortune::cli {

void add_rewrite_flag(const Flags& command, Arguments& args);
/// Says so if `--rewrite` changes the answers.
void warn_of_rewrites(const Invocation& call);

}  // namespace ortune::cli
