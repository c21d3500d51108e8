#include "store/file_hashes.h"

#include "base/files.h"
#include "base/hash.h"
#include "base/platform/file.h"

namespace ortune {
namespace {

/// The memo key for these files' change stamps. Empty if a stamp is unreliable or the files are
/// small.
std::string stamps_key(const std::vector<fs::path>& files) {
  constexpr std::uintmax_t kWorthKeeping = 4'000'000;
  Hasher key;
  std::uintmax_t bytes = 0;
  for (const fs::path& file : files) {
    const std::string stamp = platform::change_stamp(file);
    if (stamp.empty()) return {};
    key.add(fs::absolute(file).string()).add(stamp);
    bytes += size_of_file(file).value_or(0);
  }
  return bytes < kWorthKeeping ? "" : key.hex();
}

}  // namespace

std::string hash_files(const std::vector<fs::path>& files, const Memos& memos) {
  const std::string key = memos.keeps_any() ? stamps_key(files) : "";
  if (const auto memo = key.empty() ? std::nullopt : memos.find(key)) {
    return std::string(memo->content);
  }
  Hasher hasher;
  for (const fs::path& file : files) hasher.add_file(file);
  if (!key.empty() && key == stamps_key(files)) memos.keep(key, hasher.hex());
  return hasher.hex();
}

void forget_hashes(const std::vector<fs::path>& files, const Memos& memos) {
  const auto forget = [&](const std::vector<fs::path>& some) {
    if (const std::string key = stamps_key(some); !key.empty()) memos.forget(key);
  };
  forget(files);
  for (const fs::path& file : files) forget({file});
}

}  // namespace ortune
