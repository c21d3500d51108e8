#include "store/private_copy.h"

#include <fmt/format.h>

#include <random>

#include "base/files.h"
#include "ortune/error.h"
#include "store/store.h"

namespace ortune {
namespace {

constexpr std::string_view kCopyPrefix = "ortune-weights-";

void discard_with_lock(const fs::path& folder) {
  discard(folder);
  if (!is_folder(folder)) discard(hidden_sibling(folder, ".lock"));
}

}  // namespace

fs::path running_folder(const Context& context) { return store_root(context) / "running"; }

void sweep_copies(const fs::path& parent) {
  for (const fs::path& folder : list_folder(parent)) {
    if (!folder.filename().string().starts_with(kCopyPrefix)) continue;
    try {
      if (const auto abandoned = try_lock_path(folder)) discard_with_lock(folder);
    } catch (const Error&) {
      continue;  // It belongs to another user.
    }
  }
}

void copy_files(const Context& context, const fs::path& from, const std::vector<std::string>& names,
                const fs::path& to) {
  for (const std::string& name : names) {
    context.throw_if_cancelled();
    make_folder((to / name).parent_path());
    std::error_code error;
    fs::copy_file(from / name, to / name, fs::copy_options::skip_existing, error);
    if (error) platform::throw_file_error("copy", from / name, error);
  }
}

PrivateCopy::PrivateCopy(const fs::path& parent) {
  sweep_copies(parent);
  std::random_device random;
  folder_ = parent / fmt::format("{}{:08x}{:08x}", kCopyPrefix, random(), random());
  lock_ = try_lock_path(folder_).value_or(platform::File());
  make_folder(folder_);
  std::error_code ignored;
  fs::permissions(folder_, fs::perms::owner_all, ignored);
}

PrivateCopy::~PrivateCopy() { discard_with_lock(folder_); }

std::shared_ptr<const PrivateCopy> PrivateCopy::make(const Context& context, const fs::path& from,
                                                     const std::vector<std::string>& names) {
  std::error_code ignored;
  // Prefer the store, because the temporary folder is often in RAM.
  for (const fs::path& parent :
       {context.options().home.empty() ? fs::path() : running_folder(context),
        fs::temp_directory_path(ignored)}) {
    if (parent.empty()) continue;
    try {
      auto copy = std::make_shared<const PrivateCopy>(parent);
      copy_files(context, from, names, copy->folder());
      return copy;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
      context.log(LogLevel::debug, error.what());
    }
  }
  return nullptr;
}

}  // namespace ortune
