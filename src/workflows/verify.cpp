#include <fmt/format.h>

#include <algorithm>

#include "base/platform/system.h"
#include "base/worker_client.h"
#include "ortune/error.h"
#include "ortune/runtime_store.h"
#include "runtimes/lease.h"
#include "runtimes/resolve.h"
#include "runtimes/structure.h"
#include "workflows/probe.h"

namespace ortune {
namespace {

void add_pin_problem(const Context& context, const Pins& pins, Verification& result) {
  const RuntimeBuild& build = result.runtime.build;
  result.runtime.pinned = is_pinned(pins, build);
  for (const RuntimeBuild& pin : pins) {
    if (pin.id() != build.id() || pin.platform != build.platform || result.runtime.pinned) continue;
    result.problems.push_back(
        {result.runtime.path,
         fmt::format("it is from a package with the SHA-256 {}, and `{}` pins {}", build.sha256,
                     context.options().lock_file.string(), pin.sha256)});
  }
}

Verification verify(const Context& context, const Installed& installed, const Pins& pins) {
  Verification result{.runtime = installed.info()};
  if (installed.damage && installed.files.empty()) {
    result.problems = {*installed.damage};
    return result;
  }
  result.problems = WorkerClient(context).call(kCheckHashes, installed.folder.string());
  for (FileProblem& problem : check_structure(installed)) {
    if (std::ranges::count(result.problems, problem.file, &FileProblem::file) == 0) {
      result.problems.push_back(std::move(problem));
    }
  }
  add_pin_problem(context, pins, result);
  // Do not load a build that failed verification.
  const RuntimeBuild& build = installed.build;
  if (!result.problems.empty() || build.kind() != RuntimeKind::runtime ||
      build.platform != platform::name()) {
    return result;
  }
  std::string failure = probe(context, result.runtime.path, {});
  result.ran = failure.empty();
  if (!result.ran) result.problems.push_back({result.runtime.path, std::move(failure)});
  return result;
}

}  // namespace

std::vector<Verification> verify_runtimes(const Context& context, std::string_view spec,
                                          std::string_view platform) {
  const RuntimeSpec wanted = RuntimeSpec::parse(spec);
  const Pins pins = read_pins(context);
  std::vector<Verification> results;
  for (const Installed& listed :
       list_installed(context, platform.empty() ? "" : canonical_platform(platform))) {
    if (!wanted.matches(listed.build)) continue;
    const auto lease = take_lease(context, listed.folder);
    if (const auto installed = read_installed(listed.folder)) {
      results.push_back(verify(context, *installed, pins));
    }
  }
  const std::string own = canonical_platform(platform);
  for (const RuntimeBuild& pin : pins) {
    if (pin.platform != own || !wanted.matches(pin) || read_installed(folder_of(context, pin))) {
      continue;
    }
    results.push_back(
        {.runtime = {.build = pin, .trust = request_for_pin(pin).trust, .pinned = true},
         .problems = {{folder_of(context, pin), "it is pinned, but not installed"}}});
  }
  if (results.empty() && !spec.empty()) {
    throw Error(ErrorCode::not_found, fmt::format("cannot verify `{}`", spec),
                "it is not installed", "`ortune runtime list` shows what is");
  }
  return results;
}

}  // namespace ortune
