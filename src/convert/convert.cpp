#include "convert/convert.h"

#include <fmt/format.h>

#include <random>

#include "base/files.h"
#include "convert/checkpoint.h"
#include "convert/exporter.h"
#include "convert/pythons.h"
#include "ortune/error.h"
#include "ortune/task.h"
#include "tasks/list.h"

namespace ortune {
namespace {

void require_vacant(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(folder, ignored))) return;
  throw Error(ErrorCode::io, fmt::format("cannot write `{}`", folder.string()),
              "something is there already", "remove that, or choose another name");
}

/// On the target's file system, so that a rename publishes the result. Missing parents wait too.
fs::path work_folder_for(fs::path target) {
  std::error_code ignored;
  while (target.has_relative_path() && !fs::exists(target.parent_path(), ignored)) {
    target = target.parent_path();
  }
  return hidden_sibling(target, fmt::format(".{}.partial", std::random_device()()));
}

/// For an export that is meant for no task. A language model may still be a reranker.
std::string_view likely_command(const Context& context, const fs::path& folder) try {
  return task_named(task_of(context, Model::open(context, folder.string()))).command;
} catch (const Error&) {
  return tensors_task().command;
}

/// Opens the export as each of `tasks`, so that a setting which ortune cannot follow shows now.
void try_tasks(const Context& context, const fs::path& folder, const Json& tasks,
               const ConvertOptions& options, Converted& result) {
  const Context quiet = context.without_log();
  if (tasks.empty()) result.command = likely_command(quiet, folder);
  for (const std::string task : tasks) {
    result.command = task_named(task).command;
    try {
      open_task(quiet, Model::open(quiet, folder.string()), {.name = task});
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
      // That code is for what the model leaves open, which a flag of the command can supply.
      if (error.code() != ErrorCode::invalid_argument && options.task.empty()) {
        throw Error(ErrorCode::unsupported, fmt::format("cannot convert `{}`", result.source),
                    fmt::format("`ortune {}` would refuse it: {}", result.command, error.cause()),
                    fmt::format("add `--task {}` to convert it all the same, and then: {}",
                                result.task, error.hint()));
      }
      result.warnings.push_back(fmt::format("`ortune {}` cannot run it as it is: {}; {}",
                                            result.command, error.cause(), error.hint()));
    }
  }
}

}  // namespace

Converted convert_model(const Context& context, std::string_view source, const fs::path& folder,
                        const ConvertOptions& options) {
  fs::path target = fs::absolute(folder).lexically_normal();
  if (!target.has_filename()) target = target.parent_path();
  require_vacant(target);
  Checkpoint checkpoint(context, source);

  const ScratchFolder work(work_folder_for(target));
  const Exporter exporter(context, work.path(), checkpoint.name(), options);
  checkpoint.link_settings(exporter.source(), options.trust_remote_code);
  // This refuses what it can tell from the settings, before the large downloads.
  const Python python = choose_python(context, exporter, options.python);
  checkpoint.link_weights(exporter.source());
  const std::optional<CacheSlot> pinned =
      python.has_packages ? std::nullopt
                          : std::optional(pinned_packages(context, exporter, python));

  context.log(LogLevel::info,
              fmt::format("exporting with `{}` and {} packages, and checking against PyTorch",
                          python.program, pinned ? "the pinned" : "its own"));
  const Json answer =
      exporter.run(python.program, "export", pinned ? packages_of(*pinned) : fs::path());
  if (pinned) pinned->finish();  // Python has added its compiled files.

  Converted result{.source = checkpoint.name(),
                   .commit = checkpoint.commit(),
                   .folder = target,
                   .task = answer.at("task"),
                   .python = python.program,
                   .pinned = pinned.has_value(),
                   .packages = answer.at("packages"),
                   .warnings = answer.at("warnings")};
  for (const Json& check : answer.at("checks")) {
    result.checks.push_back({check.at("inputs"), check.at("relative_error")});
  }
  try_tasks(context, exporter.output(), answer.at("runs_as"), options, result);
  for (const fs::path& file : list_files_below(exporter.output())) {
    result.files.push_back(file.lexically_relative(exporter.output()).generic_string());
    result.bytes += size_of_file(file).value_or(0);
  }
  context.throw_if_cancelled();
  require_vacant(target);
  make_folder(target.parent_path());
  move_path(exporter.output(), target);
  return result;
}

}  // namespace ortune
