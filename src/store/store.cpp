#include "store/store.h"

#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "base/files.h"
#include "ortune/error.h"

namespace ortune {

fs::path store_root(const Context& context) {
  if (context.options().home.empty()) {
    throw Error(ErrorCode::io, "there is no place for the store",
                "this user has no home folder, and none was given",
                "set ORTUNE_HOME to a folder that can be written");
  }
  return fs::absolute(context.options().home);
}

bool try_or_log(const Context& context, const std::function<void()>& work) try {
  work();
  return true;
} catch (const Error& error) {
  context.log(LogLevel::debug, error.what());
  return false;
}

std::optional<platform::File> try_lock_path(const fs::path& path) {
  make_folder(path.parent_path());
  auto lock = platform::File::append(hidden_sibling(path, ".lock"));
  if (!lock.try_lock()) return std::nullopt;
  return lock;
}

platform::File lock_path(const Context& context, const fs::path& path, std::string_view label) {
  for (bool first = true;; first = false) {
    if (auto lock = try_lock_path(path)) return std::move(*lock);
    if (first) {
      context.log(LogLevel::info, fmt::format("waiting for another process that is writing `{}`",
                                              label.empty() ? path.string() : label));
    }
    context.throw_if_cancelled();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace ortune
