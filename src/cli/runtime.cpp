#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/runtime_report.h"
#include "cli/text.h"

namespace ortune::cli {
namespace {

struct RuntimeFlags {
  InstallOptions install;  ///< Its platform is for every command.
  bool available = false;
  bool unpin = false;
  bool cache_key = false;
};

/// Giving no name is the same as giving one empty name.
Words specs_of(const Arguments& args) { return args.names.empty() ? Words(1) : args.names; }

bool is_named(const Arguments& args, const RuntimeBuild& build) {
  return std::ranges::any_of(specs_of(args), [&](const std::string& spec) {
    return spec.empty() || spec == build.flavour || (build.id() + ".").starts_with(spec + ".");
  });
}

std::string versions_table(const std::vector<RuntimeInfo>& runtimes) {
  Rows rows;
  for (const RuntimeInfo& each : runtimes) {
    if (rows.empty() || rows.back()[0] != each.build.flavour) {
      rows.push_back({each.build.flavour, ""});
    }
    rows.back()[1].insert(0, each.build.version + " ");
  }
  return format_table(rows, "ll");
}

Json verification_document(const Verification& result) {
  return Object(document(result.runtime))
      .add("ok", result.problems.empty())
      .ORTUNE_ADD(result, ran, problems);
}

std::string verification_text(const Verification& result) {
  const RuntimeBuild& build = result.runtime.build;
  std::string_view state = result.ran ? "ok: hashes, format and symbols; loaded and ran"
                                      : "ok: hashes, format and symbols";
  if (!result.problems.empty()) state = "FAILED";
  std::string text =
      fmt::format("{} for {}: {}\n", printable(build.id()), printable(build.platform), state);
  for (const auto& [file, problem] : result.problems) {
    text += fmt::format("  {}: {}\n", printable(file.string()), printable(problem));
  }
  return text;
}

Outcome runtime_list_command(const Invocation& call, const RuntimeFlags& own) {
  const Arguments& args = call.args;
  const std::string& platform = own.install.platform;
  std::vector<RuntimeInfo> runtimes =
      own.available ? available_runtimes(platform) : installed_runtimes(call.context, platform);
  std::erase_if(runtimes, [&](const RuntimeInfo& each) { return !is_named(args, each.build); });
  if (args.json) {
    call.console.print_json({{"runtimes", documents(runtimes)}});
  } else if (runtimes.empty()) {
    call.console.log(LogLevel::info,
                     own.available ? "the catalogue has none"
                                   : "none is installed; `ortune runtime install auto` picks one");
  } else {
    call.console.print(own.available ? versions_table(runtimes) : runtimes_table(runtimes));
  }
  return Outcome::done;
}

Outcome runtime_install_command(const Invocation& call, const RuntimeFlags& own) {
  const Arguments& args = call.args;
  InstallReport all;
  for (const std::string& spec : specs_of(args)) {
    const InstallReport report = install_runtime(call.context, spec, own.install);
    all.installed.insert(all.installed.end(), report.installed.begin(), report.installed.end());
    all.reasons.insert(all.reasons.end(), report.reasons.begin(), report.reasons.end());
    all.lock_file = report.lock_file;
    if (args.json) continue;
    for (const std::string& reason : report.reasons) call.console.print(printable(reason) + '\n');
    for (const Installation& each : report.installed) {
      call.console.print(installation_line(each, own.install.dry_run));
    }
  }
  if (args.json) {
    Json result = document(all);
    result["dry_run"] = own.install.dry_run;
    call.console.print_json(result);
  } else if (!all.lock_file.empty()) {
    call.console.print(fmt::format("pinned in {}\n", printable(all.lock_file.string())));
  }
  return Outcome::done;
}

Outcome runtime_verify_command(const Invocation& call, const RuntimeFlags& own) {
  std::vector<Verification> results;
  for (const std::string& spec : specs_of(call.args)) {
    std::ranges::move(verify_runtimes(call.context, spec, own.install.platform),
                      std::back_inserter(results));
  }
  const bool ok =
      std::ranges::all_of(results, [](const Verification& each) { return each.problems.empty(); });
  if (call.args.json) {
    call.console.print_json({{"ok", ok}, {"runtimes", list_of(results, verification_document)}});
  } else {
    for (const Verification& each : results) call.console.print(verification_text(each));
    if (results.empty()) call.console.log(LogLevel::info, "none is installed");
    if (!ok) call.console.log(LogLevel::info, "`ortune runtime install RUNTIME` repairs one");
  }
  return ok ? Outcome::done : Outcome::check_failed;
}

Outcome runtime_remove_command(const Invocation& call, const RuntimeFlags& own) {
  Json removed = Json::array();
  for (const std::string& spec : call.args.names) {
    const auto [build, in_use] =
        remove_runtime(call.context, spec, own.install.platform, own.unpin);
    removed.push_back(document(build));
    removed.back()["in_use"] = in_use;
    if (call.args.json) continue;
    call.console.print(fmt::format(
        "removed {} for {}{}\n", printable(build.id()), build.platform,
        in_use ? "; a process is using it, so its files go at a later install or removal" : ""));
  }
  if (call.args.json) call.console.print_json({{"runtimes", removed}});
  return Outcome::done;
}

Outcome runtime_path_command(const Invocation& call, const RuntimeFlags& own) {
  const Arguments& args = call.args;
  if (args.names.size() > 1) {
    throw Error(ErrorCode::invalid_argument, "wrong usage",
                "`ortune runtime path` takes one runtime", "run it once for each");
  }
  const std::string spec =
      args.names.empty() ? args.options.as<SessionOptions>().runtime : args.names[0];
  const std::string& platform = own.install.platform;
  const Json result = own.cache_key
                          ? Json{{"cache_key", runtime_cache_key(call.context, spec, platform)}}
                          : document(find_runtime(call.context, spec, platform));
  if (args.json) {
    call.console.print_json(result);
  } else {
    call.console.print(result.at(own.cache_key ? "cache_key" : "path").get<std::string>() + '\n');
  }
  return Outcome::done;
}

void add_install_flags(const Flags& command, InstallOptions& install) {
  add_flags(command, schema_of<InstallOptions>(), into(install));
  const Flags flags = command.under(std::string(schema_of<InstallOptions>().title));
  const std::array sources{RuntimeSource::wheel, RuntimeSource::release};
  flags.one_of(
      "--source", {"wheel", "release"},
      [&install, sources](std::size_t index) { install.source = sources.at(index); },
      "Default: the first that works");
  flags.value(
      "--hardware", "FILE",
      [&install](const std::string& file) { install.hardware = Hardware::load(file); },
      "Let auto choose for the machine in this output of `doctor --json`");
  flags.list(
      "--compute-capability", "X.Y",
      [&install](const Words& values) {
        install.compute_capabilities = split(join(values, ","), ',');
      },
      "The GPUs that auto should pick this build for");
}

}  // namespace

void add_runtime(const Flags& program, Arguments& args) {
  const Flags runtime =
      program.command("runtime", "Install, pin, verify and remove builds of ONNX Runtime");
  const auto add = [&](const std::string& name, const WithFlags<RuntimeFlags>& own,
                       const char* help, const char* names) {
    Flags command = add_command(runtime, args, {name, help, own});
    command.positional("RUNTIME", args.names, name == "remove", names);
    add_flags(command, schema_of<InstallOptions>(), {"platform"}, into(own->install));
    return command;
  };
  const WithFlags list(runtime_list_command);
  add("list", list, "Show what is installed", "Only this flavour")
      .toggle("--available", list->available, "Show the catalogue instead");
  const WithFlags install(runtime_install_command);
  add_install_flags(add("install", install, "Fetch, check and unpack runtimes into the store",
                        "FLAVOUR[@VERSION], auto or system (default: what is pinned, else cpu)"),
                    install->install);
  add("verify", WithFlags(runtime_verify_command),
      "Check hashes, formats and symbols, then load and run", "Default: all");
  add_runtime_update(runtime, args);
  const WithFlags remove(runtime_remove_command);
  add("remove", remove, "Take runtimes out of the store", "FLAVOUR[@VERSION]")
      .toggle("--unpin", remove->unpin, "Also take it out of ortune.lock");
  const WithFlags path(runtime_path_command);
  add("path", path, "Print the path of a runtime's library", "Default: the one in use")
      .toggle("--cache-key", path->cache_key, "Print a key for CI caches instead");
}

}  // namespace ortune::cli
