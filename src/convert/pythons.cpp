#include "convert/pythons.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/hash.h"
#include "base/platform/system.h"
#include "ortune/error.h"
#include "store/store.h"

namespace ortune {
namespace {

/// The wheel's own Python, the active environment's, and those on PATH.
std::vector<std::string> python_programs() {
  std::vector<fs::path> paths = platform::path_list("_ORTUNE_PYTHON");
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    for (const fs::path& prefix : platform::path_list(variable)) {
      paths.insert(paths.end(),
                   {prefix / "bin/python3", prefix / "Scripts/python.exe", prefix / "python.exe"});
    }
  }
  const std::vector<fs::path> folders = platform::path_list("PATH");
  // `python3` is too old on some systems, which offer newer ones under their full names.
  for (const char* name : {"python3", "python", "python.exe", "python3.14", "python3.13",
                           "python3.12", "python3.11", "python3.10"}) {
    const auto first = std::ranges::find_if(
        folders, [&](const fs::path& folder) { return is_file(folder / name); });
    if (first != folders.end()) paths.push_back(*first / name);
  }
  std::vector<std::string> programs;
  // Environments link to one program, but each has its own packages.
  std::set<std::pair<fs::path, fs::path>> seen;
  for (const fs::path& path : paths) {
    if (is_file(path) && seen.emplace(path.parent_path(), fs::canonical(path)).second) {
      programs.push_back(path.string());
    }
  }
  return programs;
}

std::string packages_key(const Python& python) {
  return Hasher().add(Exporter::pins()).add(python.abi).hex();
}

}  // namespace

Python choose_python(const Context& context, const Exporter& exporter, const std::string& wanted) {
  std::vector<Python> usable;
  std::vector<std::string> problems;
  for (const std::string& program : wanted.empty() ? python_programs() : std::vector{wanted}) {
    Json survey;
    try {
      survey = exporter.run(program, "survey");
    } catch (const Error& error) {
      // The other codes are about the model.
      if (error.code() != ErrorCode::crashed) throw;
      problems.push_back(error.cause());
      continue;
    }
    const std::vector<std::string> missing = survey.at("missing");
    Python python{.program = program,
                  .abi = survey.at("abi"),
                  .has_packages = missing.empty(),
                  .lacks = fmt::format("`{}` lacks {}", program, fmt::join(missing, ", "))};
    if (python.has_packages) return python;
    if (const Json& obstacle = survey.at("obstacle"); obstacle.is_string()) {
      problems.push_back(fmt::format("{}, and {}", python.lacks, obstacle.get<std::string>()));
    } else {
      usable.push_back(std::move(python));
    }
  }
  if (usable.empty()) {
    throw Error(ErrorCode::not_found, "there is no Python to convert with",
                problems.empty() ? "none is on PATH" : fmt::to_string(fmt::join(problems, "; ")),
                "install Python 3.10 to 3.14 with pip, or name one with `--python`");
  }
  const auto served = std::ranges::find_if(usable, [&](const Python& python) {
    return CacheSlot::is_finished(context, packages_key(python));
  });
  return served == usable.end() ? usable.front() : *served;
}

CacheSlot pinned_packages(const Context& context, const Exporter& exporter, const Python& python) {
  const std::string key = packages_key(python);
  if (context.options().offline && !CacheSlot::is_finished(context, key)) {
    throw Error(ErrorCode::network, "cannot install the exporter's packages",
                python.lacks + ", and offline mode is on",
                "run once without `--offline` and ORTUNE_OFFLINE, or name a Python that has them "
                "with `--python`");
  }
  auto slot =
      CacheSlot::open(context, key, {.model = "the packages of `convert`", .runtime = python.abi});
  if (!slot) {
    throw Error(ErrorCode::io, "cannot install the exporter's packages",
                fmt::format("the store `{}` cannot be written", store_root(context).string()),
                "set ORTUNE_HOME to a folder that can");
  }
  const auto lock = lock_path(context, packages_of(*slot), "the exporter's packages");
  if (CacheSlot::is_finished(context, key)) return std::move(*slot);

  // On Linux, PyTorch's usual build cannot be imported without CUDA's libraries.
  const char* size = platform::name().starts_with("linux")
                         ? "about 3 GB to download and 6 GB on disk, most of it PyTorch's CUDA "
                           "libraries"
                         : "up to 2 GB on disk";
  context.log(LogLevel::info,
              fmt::format("{}, so pinned packages are installed in `{}`, once: {}. `ortune cache "
                          "clear` removes them",
                          python.lacks, slot->folder().string(), size));
  slot->empty();
  const ScratchFolder staging(slot->folder() / "partial");
  std::ignore = exporter.run(python.program, "install", staging.path() / "packages");
  move_path(staging.path() / "packages", packages_of(*slot));
  slot->finish();
  return std::move(*slot);
}

}  // namespace ortune
