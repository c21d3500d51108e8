#include "runtimes/install/pip.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/platform/process.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "runtimes/python_environments.h"

namespace ortune {
namespace {

/// Before 3.11, Python ignores PYTHONSAFEPATH, and `-m pip` would import from the current folder.
constexpr const char* kRunPip =
    "import sys; sys.path[:] = filter(None, sys.path); "
    "import runpy; runpy.run_module('pip', run_name='__main__', alter_sys=True)";

/// The largest wheel under `folder`, whole or still growing.
std::pair<fs::path, std::uint64_t> find_wheel(const fs::path& folder) {
  std::pair<fs::path, std::uint64_t> largest;
  for (const fs::path& file : list_files_below(folder)) {
    const auto size = file.extension() == ".whl" ? size_of_file(file) : std::nullopt;
    if (size && *size >= largest.second) largest = {file, *size};
  }
  return largest;
}

Error pip_failure(std::string_view output, const std::string& message, const std::string& hint) {
  const std::vector<std::string> lines = split(trim(output), '\n');
  for (const std::string& line : lines) {
    if (contains_any(line, {"No space left", "quota exceeded", "File too large"})) {
      return {ErrorCode::io, message, std::string(trim(line)),
              "free some space, or use another disk; ORTUNE_HOME moves the store"};
    }
  }
  if (contains(output, "DO NOT MATCH THE HASHES") || contains(output, "is invalid")) {
    return {ErrorCode::integrity, message, "pip found the wheel damaged or cut off",
            "run again; if it repeats, check the index and find-links that pip is set to use"};
  }
  // With no network pip ends on "no matching distribution"; the reason is in an earlier line.
  const auto retry =
      std::ranges::find_if(lines, [](const auto& line) { return contains(line, "Retrying"); });
  return {ErrorCode::network, message,
          retry == lines.end() ? "pip failed: " + lines.back()
                               : "pip cannot reach the package index: " + *retry,
          hint};
}

}  // namespace

fs::path download_wheel(const Context& context, const WantedWheel& wanted,
                        const fs::path& staging) {
  const fs::path wheels = staging / "wheels";
  platform::Command command{
      .arguments = {python_with_pip(), "-c", kRunPip},
      // pip reports no progress to a program, but its temporary file can be watched.
      .environment = {"TMPDIR=" + staging.string(), "PYTHONSAFEPATH=1",
                      "PIP_REQUIRE_VIRTUALENV=0"}};
  std::ranges::copy(wanted.selection, std::back_inserter(command.arguments));
  command.arguments.insert(command.arguments.end(),
                           {wheels.string(), "--quiet", "--no-input", "--no-deps", "--no-cache-dir",
                            "--disable-pip-version-check", "--retries=2", wanted.requirement});
  const std::string message = fmt::format("cannot download {}", wanted.label);
  std::optional<platform::Process> pip;
  try {
    pip.emplace(command);
  } catch (const Error& error) {
    throw Error(ErrorCode::network, message,
                fmt::format("pip is needed, and ortune {}: {}", error.message(), error.cause()),
                wanted.hint);
  }

  Progress progress{.label = wanted.label, .unit = Progress::Unit::bytes, .total = wanted.size};
  std::string_view nothing;
  std::string ignored;
  while (pip->exchange(nothing, ignored, 0.1)) {
    progress.done = std::max(progress.done, find_wheel(staging).second);
    context.report(progress);
  }
  const bool success = pip->wait().success;
  const auto [wheel, size] = find_wheel(wheels);
  if (!success || wheel.empty()) throw pip_failure(pip->output(), message, wanted.hint);
  progress.done = size;
  progress.finished = true;
  context.report(progress);
  return wheel;
}

}  // namespace ortune
