// The commands that are about this machine and its store.

#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/values.h"
#include "ortune/cache.h"

namespace ortune::cli {
namespace {

void add_doctor(const Flags& program, Arguments& args) {
  const Flags command = add_command(program, args, "doctor", doctor_command,
                                    "Show which providers work here, and why the others do not");
  command.positional("MODEL", args.model, false, "Also look for known problems with this model");
  command.toggle("--fix", args.fix, "First install what the hardware could use, into the store");
  command.list("--require-provider", "NAME", args.required,
               "Exit with status 3 unless it is ready");
  add_file_flag(command, args);
  add_target_flags(command, args);
}

void add_providers(const Flags& program, Arguments& args) {
  const Flags command = add_command(program, args, "providers", providers_command,
                                    "List the providers, or the options of some");
  command.positional("NAME", args.names, false, "A provider");
  command.toggle("--markdown", args.markdown, "Print the manual's page of options");
}

Flags add_runtime_command(const Flags& runtime, Arguments& args, const std::string& name,
                          Command run, const std::string& help, const std::string& what) {
  Flags command = add_command(runtime, args, name, run, help);
  command.positional("RUNTIME", args.names, name == "remove", what);
  command.value("--platform", "PLATFORM", args.install.platform,
                "Such as linux-arm64, macos-arm64 or windows-x64");
  return command;
}

void add_install(const Flags& runtime, Arguments& args) {
  const Flags command =
      add_runtime_command(runtime, args, "install", runtime_install_command,
                          "Fetch, check and unpack runtimes into the store",
                          "FLAVOUR[@VERSION], auto or system (default: what is pinned, else cpu)");
  InstallOptions& install = args.install;
  command.toggle("--with-cuda-libs", install.cuda_libraries,
                 "Also fetch NVIDIA's CUDA, cuDNN and TensorRT");
  command.toggle(
      "--no-tensorrt", [&install] { install.tensorrt = false; }, "Leave TensorRT out of those");
  command.toggle("--lock", install.lock, "Pin what is installed in ortune.lock");
  command.toggle("--locked", install.locked, "Install exactly what ortune.lock pins");
  command.toggle("--force", install.force, "Replace another build of the same name");
  command.toggle("--dry-run", install.dry_run, "Show what would be installed");
  command.value(
      "--hardware", "FILE",
      [&install](const std::string& file) { install.hardware = Hardware::load(file); },
      "Let auto choose for the machine in this output of `doctor --json`");
  const Flags source = command.under("Sources");
  source.value("--from", "FILE|DIR|URL", install.from,
               "An archive, library, folder or URL, or `system`");
  source.choice<RuntimeSource>("--source", install.source,
                               {RuntimeSource::wheel, RuntimeSource::release},
                               "Default: the first that works");
  source.value("--sha256", "HASH", install.sha256, "The hash that the archive must have");
  source.list(
      "--compute-capability", "X.Y",
      [&install](const std::string& value) { split_commas(value, install.compute_capabilities); },
      "The GPUs that auto should pick this build for");
}

void add_update(const Flags& runtime, Arguments& args) {
  const Flags command = add_command(runtime, args, "update", runtime_update_command,
                                    "Move the pin to a newer runtime, if the models hold");
  UpdateOptions& update = args.update;
  command.positional("MODEL", args.names, false, kModelHelp);
  command.value("--to", "RUNTIME", update.to, "FLAVOUR[@VERSION] (default: the newest)");
  add_real_inputs_flag(command, args);
  add_error_limit_flag(command, update.gate);
  command.share("--max-slowdown", update.max_slowdown,
                "The share of its speed that a model may lose (default: 0.05)");
  command.value(
      "--budget", "TIME",
      [&update](const std::string& text) { update.budget = parse_duration("--budget", text); },
      "How long to time each model (default: 10s)");
  command.toggle("--dry-run", update.dry_run, "Compare, but leave the pin");
  add_file_flag(command, args);
  command.under(kLoading).list("--provider", "NAME", args.session.providers,
                               "Default: the flavour's own, if it is ready");
  add_reader_flags(command, args);
}

void add_runtime(const Flags& program, Arguments& args) {
  const Flags runtime =
      program.command("runtime", "Install, pin, verify and remove builds of ONNX Runtime");
  add_runtime_command(runtime, args, "list", runtime_list_command, "Show what is installed",
                      "Only this flavour")
      .toggle("--available", args.available, "Show the catalogue instead");
  add_install(runtime, args);
  add_runtime_command(runtime, args, "verify", runtime_verify_command,
                      "Check hashes, formats and symbols, then load and run", "Default: all");
  add_update(runtime, args);
  add_runtime_command(runtime, args, "remove", runtime_remove_command,
                      "Take runtimes out of the store", "FLAVOUR[@VERSION]")
      .toggle("--unpin", args.unpin, "Also take it out of ortune.lock");
  add_runtime_command(runtime, args, "path", runtime_path_command,
                      "Print the path of a runtime's library", "Default: the one in use")
      .toggle("--cache-key", args.cache_key, "Print a key for CI caches instead");
}

void add_cache(const Flags& program, Arguments& args) {
  const Flags cache = program.command("cache", "List and prune compiled and optimised graphs");
  add_command(cache, args, "list", cache_list_command, "Show the entries, the last used first");
  add_command(cache, args, "prune", cache_prune_command,
              "Remove the oldest entries until the rest fit")
      .value(
          "--max-size", "SIZE",
          [&args](const std::string& text) { args.max_size = parse_size(text); },
          "Default: ORTUNE_CACHE_LIMIT, else 10GB");
  add_command(cache, args, "clear", cache_clear_command,
              "Remove all entries; plans, models and runtimes stay");
}

}  // namespace

void add_machine_commands(const Flags& program, Arguments& args) {
  add_doctor(program, args);
  add_providers(program, args);
  add_runtime(program, args);
  add_cache(program, args);
}

}  // namespace ortune::cli
