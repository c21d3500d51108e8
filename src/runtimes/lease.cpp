#include "runtimes/lease.h"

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

struct Held {
  std::mutex mutex;
  std::map<fs::path, platform::File> leases;
};

Held& held() {
  static Held held;
  return held;
}

void sweep_removed(const fs::path& folder) {
  const auto writing = try_lock_path(folder);
  if (!writing || is_file(folder / kManifest)) return;
  const auto unused = try_evict(folder);
  if (!unused) return;
  // In one step, so that a kill cannot leave what looks like a damaged build.
  const fs::path trash = hidden_sibling(folder, ".trash");
  discard(trash);
  move_path(folder, trash);
  discard(trash);
}

}  // namespace

platform::File take_lease(const Context& context, const fs::path& folder) {
  const fs::path path = hidden_sibling(folder, ".lease");
  platform::File lease;
  if (!context.options().bundle.empty()) return lease;  // Nothing is ever removed from one.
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
  // One that is damaged is not used, and must stay open to repair.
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

std::optional<platform::File> try_evict(const fs::path& folder) {
  auto lease = platform::File::append(hidden_sibling(folder, ".lease"));
  if (!lease.try_lock()) return std::nullopt;
  return lease;
}

void sweep(const Context& context, std::string_view platform) {
  for (const fs::path& entry : list_folder(platform_folder(context, platform))) {
    try {
      if (entry.extension() == ".trash") discard(entry);
      if (entry.extension() == ".partial") {
        if (const auto idle = try_lock_path(entry)) discard(entry);
      } else if (is_file(entry / kRemovedManifest)) {
        sweep_removed(entry);
      }
    } catch (const Error& error) {
      context.log(LogLevel::debug, error.what());
    }
  }
}

fs::path staging_folder(const fs::path& folder) { return hidden_sibling(folder, ".partial"); }

}  // namespace ortune
