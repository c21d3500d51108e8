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

Outcome tune_command(const Invocation& call);
Outcome embed_command(const Invocation& call);
Outcome rerank_command(const Invocation& call);
Outcome classify_command(const Invocation& call);
Outcome transcribe_command(const Invocation& call);
Outcome run_command(const Invocation& call);
Outcome inspect_command(const Invocation& call);
Outcome explain_command(const Invocation& call);
Outcome bench_command(const Invocation& call);
Outcome serve_command(const Invocation& call);
Outcome export_command(const Invocation& call);
Outcome bundle_command(const Invocation& call);
Outcome doctor_command(const Invocation& call);
Outcome providers_command(const Invocation& call);

Outcome cache_list_command(const Invocation& call);
Outcome cache_prune_command(const Invocation& call);
Outcome cache_clear_command(const Invocation& call);

Outcome runtime_list_command(const Invocation& call);
Outcome runtime_install_command(const Invocation& call);
Outcome runtime_verify_command(const Invocation& call);
Outcome runtime_update_command(const Invocation& call);
Outcome runtime_remove_command(const Invocation& call);
Outcome runtime_path_command(const Invocation& call);

}  // namespace ortune::cli
