#include "store/cache_seal.h"

#include <algorithm>

#include "base/files.h"
#include "base/hash.h"
#include "ortune/error.h"
#include "store/cache_slot.h"

namespace ortune {
namespace {

std::vector<fs::path> sealed_files(const fs::path& folder) {
  std::vector<fs::path> files = list_files_below(folder);
  std::erase_if(files, [&](const fs::path& file) {
    const std::string name = file.lexically_relative(folder).string();
    return name == kSeal || name == kAboutEntry || name.starts_with('.');
  });
  return files;
}

std::string state_of(const fs::path& folder) {
  Hasher hasher;
  for (const fs::path& file : sealed_files(folder)) {
    hasher.add(file.lexically_relative(folder).generic_string()).add_file(file);
  }
  return hasher.hex();
}

}  // namespace

// No fsync is needed, because files that a crash truncates will not match the seal.
void seal(const fs::path& folder) { write_file(folder / kSeal, state_of(folder)); }

void extend_seal(const fs::path& folder) {
  std::error_code error;
  const auto sealed_at = fs::last_write_time(folder / kSeal, error);
  if (error) return;
  const auto is_newer = [&](const fs::path& file) {
    return fs::last_write_time(file, error) > sealed_at;
  };
  if (std::ranges::any_of(sealed_files(folder / kSourceCopy), is_newer)) return;
  if (std::ranges::any_of(sealed_files(folder), is_newer)) seal(folder);
}

bool is_intact(const fs::path& folder) try {
  return is_file(folder / kSeal) && read_file(folder / kSeal) == state_of(folder);
} catch (const Error&) {
  return false;  // Unreadable, or another process is making it again.
}

}  // namespace ortune
