#include "runtimes/locate.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/platform/system.h"
#include "ortune/error.h"
#include "runtimes/binary/binary.h"
#include "runtimes/choose.h"
#include "runtimes/lease.h"
#include "runtimes/resolve.h"

namespace ortune {
namespace {

Installed at_path(const Context& context, const fs::path& path) {
  if (!is_file(path)) {
    throw Error(ErrorCode::not_found, fmt::format("cannot find the runtime `{}`", path.string()),
                "there is no such file",
                "pass the path of the libonnxruntime file itself; `ortune runtime install NAME "
                "--from PATH` takes a folder or an archive");
  }
  const fs::path library = fs::canonical(path);
  const fs::path folder = library.parent_path();
  // The path may be that of a runtime in the store, which is how child processes are given one.
  if (is_file(folder / kManifest) || is_file(folder / kRemovedManifest)) {
    auto stored = hold(context, folder);
    if (!stored) stored = read_installed(folder, kRemovedManifest);
    if (stored && !stored->damage && stored->library == library.filename()) return *stored;
  }
  return {.build = {.flavour = std::string(kCustomFlavour),
                    .platform = std::string(platform::name()),
                    .source = RuntimeSource::path,
                    .origin = library.string()},
          .folder = folder,
          .library = library.filename().string()};
}

RuntimeSpec spec_for(const Context& context, std::string_view text, const std::string& platform) {
  if (text != "auto") return RuntimeSpec::parse(text);
  const Choice choice = choose_runtime(Hardware::probe(context), offers_for(context, platform));
  return choice.builds.empty() ? RuntimeSpec()
                               : RuntimeSpec{choice.builds[0].flavour, choice.builds[0].version};
}

void check_against_pin(const Context& context, const Installed& found, const RuntimeBuild& wanted) {
  if (found.build.sha256.empty() || wanted.sha256.empty() || found.build.sha256 == wanted.sha256) {
    return;
  }
  throw Error(ErrorCode::integrity,
              fmt::format("the {} in the store is not the one that `{}` pins", wanted.id(),
                          context.options().lock_file.string()),
              fmt::format("its SHA-256 is {}, not {}", found.build.sha256, wanted.sha256),
              "run `ortune runtime install --locked`");
}

/// The installed runtime to use if nothing is pinned and the default cannot be downloaded.
std::optional<Installed> fallback_runtime(const std::vector<Installed>& installed) {
  std::optional<Installed> best;
  for (const Installed& each : installed) {
    if (each.damage || each.build.kind() != RuntimeKind::runtime) continue;
    if (!best || best->build.flavour != kDefaultFlavour || each.build.flavour == kDefaultFlavour) {
      best = each;
    }
  }
  return best;
}

Installed fetch(const Context& context, const InstallRequest& request,
                const std::optional<Installed>& damaged) {
  const RuntimeBuild& build = request.build;
  // A lock file is untrusted input, so a URL or path in it is never installed automatically.
  if (!is_official(build) && (build.source != RuntimeSource::system || !build.sha256.empty())) {
    throw Error(damaged ? ErrorCode::integrity : ErrorCode::not_found,
                fmt::format("cannot use the runtime {}", build.id()),
                damaged ? damaged->info().damage : "it is pinned, but not installed",
                fmt::format("run `{}`",
                            damaged ? repair_command(build) : "ortune runtime install --locked"));
  }
  if (damaged) {
    context.log(LogLevel::warning, fmt::format("{} is damaged ({}), so it is installed again",
                                               build.id(), damaged->info().damage));
  }
  const auto installed = hold(context, folder_of(context, perform(context, request).runtime.build));
  if (installed && !installed->damage) return *installed;
  throw Error(ErrorCode::io, fmt::format("cannot use the runtime {}", build.id()),
              "another process removed or changed it right after it was installed", "run again");
}

}  // namespace

bool is_runtime_path(std::string_view spec) {
  return spec.find_first_of("/\\") != std::string_view::npos || is_library_name(spec) ||
         spec.starts_with("libonnxruntime");
}

Installed locate_runtime(const Context& context, std::string_view spec) {
  if (is_runtime_path(spec)) return at_path(context, spec);
  const std::string platform(platform::name());
  const Pins pins = read_pins(context, platform);
  const std::vector<Installed> usable = list_usable(context);
  const InstallRequest request = resolve(spec_for(context, spec, platform), platform, pins, usable);
  const auto found = hold(context, folder_of(context, request.build));
  if (found && is_pinned(pins, request.build)) check_against_pin(context, *found, request.build);
  if (found && !found->damage) return *found;
  try {
    return fetch(context, request, found);
  } catch (const Error& error) {
    if (!spec.empty() || is_pinned(pins, request.build) || error.code() != ErrorCode::network) {
      throw;
    }
    auto other = fallback_runtime(usable);
    if (other) other = hold(context, other->folder);
    if (!other) throw;
    context.log(
        LogLevel::warning,
        fmt::format("using {0}, because the default, {1}, cannot be fetched; pass `--runtime {0}` "
                    "or pin it to choose it explicitly",
                    other->build.id(), request.build.id()));
    return *other;
  }
}

std::optional<Installed> find_installed(const Context& context, std::string_view spec,
                                        const std::string& platform) {
  if (is_runtime_path(spec)) return at_path(context, spec);
  const Pins pins = read_pins(context, platform);
  const auto installed =
      platform == platform::name() ? list_usable(context) : list_installed(context, platform);
  const RuntimeBuild build =
      resolve(spec_for(context, spec, platform), platform, pins, installed).build;
  const auto found =
      std::ranges::find(installed, build.id(), [](const auto& each) { return each.build.id(); });
  if (found == installed.end()) {
    return spec.empty() && !is_pinned(pins, build) ? fallback_runtime(installed) : std::nullopt;
  }
  if (is_pinned(pins, build)) check_against_pin(context, *found, build);
  return *found;
}

}  // namespace ortune
