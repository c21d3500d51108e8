#pragma once

#include "cli/arguments.h"
#include "cli/console.h"
#include "ortune/context.h"

namespace ortune::cli {

struct Invocation {
  const Arguments& args;
  const Context& context;
  Console& console;
};

void tune_command(const Invocation& call);
void embed_command(const Invocation& call);
void run_command(const Invocation& call);
void inspect_command(const Invocation& call);

}  // namespace ortune::cli
