#include "runtimes/lease.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <thread>

#include "base/files.h"
#include "base/platform/system.h"
#include "ortune/error.h"
#include "store/store.h"

namespace ortune {
namespace {

struct HeldLeases {
  std::mutex mutex;
  std::map<fs::path, platform::File> leases;
};

HeldLeases& held() {
  static HeldLeases held;
  return held;
}

void sweep_removed(const fs::path& folder) {
  const auto writing = try_lock_path(folder);
  if (!writing || is_file(folder / kManifest)) return;
  const auto unused = try_evict(folder);
  if (!unused) return;
  // Rename it first, so that a kill cannot leave what looks like a damaged build.
  const fs::path trash = hidden_sibling(folder, ".trash");
  discard(trash);
  move_path(folder, trash);
  discard(trash);
}

}  // namespace

platform::File take_lease(const Context& context, const fs::path& folder) {
  const fs::path path = hidden_sibling(folder, ".lease");
  platform::File lease;
  if (!context.options().bundle.empty()) return lease;  // A bundle's builds are never removed.
  try {
    lease = is_file(path) ? platform::File::open(path) : platform::File::append(path);
    while (!lease.try_lock(platform::Lock::shared)) {
      context.throw_if_cancelled();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
  }
  return lease;
}

std::optional<Installed> hold(const Context& context, const fs::path& folder) {
  if (!is_folder(folder)) return std::nullopt;
  const std::scoped_lock lock(held().mutex);
  if (held().leases.contains(folder)) {
    return read_installed(folder, is_file(folder / kManifest) ? kManifest : kRemovedManifest);
  }
  platform::File lease = take_lease(context, folder);
  auto installed = read_installed(folder);
  // Keep no lease on a damaged build, so that it can be repaired.
  if (installed && !installed->damage) held().leases.emplace(folder, std::move(lease));
  return installed;
}

std::vector<Installed> list_usable(const Context& context) {
  if (context.options().home.empty() && context.options().bundle.empty()) return {};
  std::vector<Installed> usable = list_installed(context, platform::name());
  const fs::path parent = platform_folder(context, platform::name());
  const std::scoped_lock lock(held().mutex);
  for (const auto& [folder, lease] : held().leases) {
    if (folder.parent_path() != parent || is_file(folder / kManifest)) continue;
    if (auto removed = read_installed(folder, kRemovedManifest)) {
      usable.push_back(std::move(*removed));
    }
  }
  return usable;
}

std::vector<Installed> list_preferred(const Context& context, const Pins& pins) {
  std::vector<Installed> builds = list_usable(context);
  std::ranges::reverse(builds);
  std::ranges::stable_partition(builds,
                                [&](const auto& each) { return is_pinned(pins, each.build); });
  return builds;
}

std::optional<platform::File> try_evict(const fs::path& folder) {
  auto lease = platform::File::append(hidden_sibling(folder, ".lease"));
  if (!lease.try_lock()) return std::nullopt;
  return lease;
}

void sweep(const Context& context, std::string_view platform) {
  for (const fs::path& entry : list_folder(platform_folder(context, platform))) {
    try_or_log(context, [&] {
      if (entry.extension() == ".trash") discard(entry);
      if (entry.extension() == ".partial") {
        if (const auto idle = try_lock_path(entry)) discard(entry);
      } else if (is_file(entry / kRemovedManifest)) {
        sweep_removed(entry);
      }
    });
  }
}

fs::path staging_folder(const fs::path& folder) { return hidden_sibling(folder, ".partial"); }

}  // namespace ortune
