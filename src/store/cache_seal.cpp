#include "store/cache_seal.h"

#include <fmt/format.h>

#include <limits>

#include "base/files.h"
#include "base/hash.h"
#include "ortune/error.h"
#include "store/cache_slot.h"

namespace ortune {
namespace {

constexpr const char* kSeal = "complete";
constexpr std::uintmax_t kQuickToRead = 1'000'000;
constexpr std::uintmax_t kAnySize = std::numeric_limits<std::uintmax_t>::max();

std::vector<fs::path> sealed_files(const fs::path& folder) {
  std::vector<fs::path> files = list_folder(folder);
  std::erase_if(files, [](const fs::path& file) {
    const std::string name = file.filename().string();
    return name == kSeal || name == kAboutEntry || name.starts_with('.') || !is_file(file);
  });
  return files;
}

/// A file of over `largest_read` bytes counts by its size and time, which any write changes. A
/// graph is always read, since the runtime is about to parse all of it anyway.
std::string state_of(const fs::path& folder, std::uintmax_t largest_read) {
  Hasher hasher;
  for (const fs::path& file : sealed_files(folder)) {
    std::error_code ignored;
    const std::uintmax_t size = fs::file_size(file, ignored);
    const auto time = fs::last_write_time(file, ignored).time_since_epoch().count();
    hasher.add(fmt::format("{} {}", file.filename().string(), size));
    const bool read = size <= largest_read || file.extension() == ".onnx";
    read ? hasher.add_file(file) : hasher.add(fmt::to_string(time));
  }
  return hasher.hex();
}

void write_seal(const fs::path& folder, const std::string& quick, const std::string& whole) {
  write_file(folder / kSeal, quick + ' ' + whole);
}

}  // namespace

void seal(const fs::path& folder) {
  // The seal must not reach the disk before the files do.
  for (const fs::path& file : sealed_files(folder)) platform::File::append(file).sync();
  write_seal(folder, state_of(folder, kQuickToRead), state_of(folder, kAnySize));
}

bool is_intact(const fs::path& folder) try {
  if (!is_file(folder / kSeal)) return false;
  const std::string sealed = read_file(folder / kSeal);
  const std::string quick = state_of(folder, kQuickToRead);
  if (sealed.starts_with(quick)) return true;
  // A copy, as into a container's image, has other times, and is judged by all of its content.
  const std::string whole = state_of(folder, kAnySize);
  if (!sealed.ends_with(whole)) return false;
  try {
    write_seal(folder, quick, whole);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it only costs time.
    // A read-only copy is read in full at every start.
  }
  return true;
} catch (const Error&) {
  return false;  // Unreadable, or another process is making it again.
}

}  // namespace ortune
