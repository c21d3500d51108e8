#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "base/files.h"
#include "base/json.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "store/cache_slot.h"
#include "store/private_copy.h"
#include "store/store.h"

namespace ortune {
namespace {

constexpr const char* kFinishedBytes = "finished";

fs::path cache_root(const Context& context) { return store_root(context) / "cache"; }

/// Lists only entries named like a hash, because the folder may also hold the user's files.
std::vector<fs::path> keys_in(const fs::path& folder) {
  std::vector<fs::path> entries = list_folder(folder);
  std::erase_if(entries,
                [](const fs::path& entry) { return !is_hex(entry.filename().string(), 32); });
  return entries;
}

std::uint64_t bytes_below(const fs::path& folder) {
  std::uint64_t bytes = 0;
  for (const fs::path& file : list_files_below(folder)) bytes += size_of_file(file).value_or(0);
  return bytes;
}

std::optional<std::uint64_t> finished_bytes(const fs::path& folder) try {
  return parse_integer<std::uint64_t>(read_file(folder / kFinishedBytes));
} catch (const Error&) {
  return std::nullopt;
}

CacheEntry read_entry(const fs::path& folder) {
  const auto recorded = finished_bytes(folder);
  CacheEntry entry{.path = folder, .bytes = recorded ? *recorded : bytes_below(folder)};
  std::error_code error;
  const auto written = fs::last_write_time(folder / kAboutEntry, error);
  if (error) return entry;
  const auto used = std::chrono::system_clock::now() - (fs::file_time_type::clock::now() - written);
  entry.used_at_ms = used.time_since_epoch() / std::chrono::milliseconds(1);
  try {
    const Json about = parse_json(read_file(folder / kAboutEntry));
    entry.model = about.at("model");
    entry.runtime = about.at("runtime");
    entry.providers = about.at("providers");
  } catch (const std::exception&) {
    entry.model.clear();  // It can still be pruned.
  }
  return entry;
}

bool remove_if_unused(const fs::path& folder) {
  const auto about = platform::File::append(folder / kAboutEntry);
  if (!about.try_lock()) return false;
  discard(folder / kFinishedBytes);  // First, in case this is interrupted.
  discard(folder);
  return true;
}

}  // namespace

std::optional<CacheSlot> CacheSlot::open(const Context& context, const std::string& key,
                                         const CacheEntry& about) try {
  const fs::path folder = cache_root(context) / key;
  // Pruning takes this lock too, so an entry cannot vanish between being found and being leased.
  const auto lock = lock_path(context, cache_root(context));
  make_folder(folder);
  auto file = platform::File::append(folder / kAboutEntry);
  if (file.size() == 0) {
    const Json json{
        {"model", about.model}, {"runtime", about.runtime}, {"providers", about.providers}};
    file.write(dump_json(json, 2) + '\n');
  }
  std::error_code ignored;
  fs::last_write_time(folder / kAboutEntry, fs::file_time_type::clock::now(), ignored);
  if (!file.try_lock(platform::Lock::shared)) return std::nullopt;
  return CacheSlot(folder, std::move(file));
} catch (const Error& error) {
  if (error.code() == ErrorCode::cancelled) throw;
  context.log(LogLevel::debug, fmt::format("nothing is cached: {}", error.what()));
  return std::nullopt;
}

bool CacheSlot::is_warm() const { return list_folder(folder_).size() > 1; }

void CacheSlot::empty() const {
  for (const fs::path& file : list_folder(folder_)) {
    if (file.filename() != kAboutEntry && file.extension() != ".lock") discard(file);
  }
}

void CacheSlot::finish() const {
  write_file(folder_ / kFinishedBytes, std::to_string(bytes_below(folder_)));
}

bool CacheSlot::is_finished(const Context& context, const std::string& key) {
  return finished_bytes(cache_root(context) / key).has_value();
}

fs::path checks_folder(const Context& context) { return store_root(context) / "checks"; }

std::vector<CacheEntry> list_cache(const Context& context) {
  std::vector<CacheEntry> entries;
  for (const fs::path& folder : keys_in(cache_root(context))) {
    if (is_folder(folder) && !fs::is_symlink(folder)) entries.push_back(read_entry(folder));
  }
  std::ranges::stable_sort(entries, std::greater{}, &CacheEntry::used_at_ms);
  return entries;
}

std::vector<CacheEntry> prune_cache(const Context& context, std::uint64_t limit) {
  sweep_copies(running_folder(context));
  std::vector<CacheEntry> removed;
  if (!is_folder(cache_root(context))) return removed;
  const auto lock = lock_path(context, cache_root(context));
  std::vector<CacheEntry> entries = list_cache(context);
  std::uint64_t total = 0;
  for (const CacheEntry& entry : entries) total += entry.bytes;
  for (; !entries.empty() && (total > limit || limit == 0); entries.pop_back()) {
    if (!remove_if_unused(entries.back().path)) continue;
    total -= entries.back().bytes;
    removed.push_back(entries.back());
  }
  return removed;
}

std::vector<CacheEntry> clear_cache(const Context& context) {
  std::ranges::for_each(keys_in(checks_folder(context)), discard);
  return prune_cache(context, 0);
}

std::uint64_t parse_size(std::string_view text) {
  if (const auto bytes = parse_bytes(text)) return static_cast<std::uint64_t>(*bytes);
  throw Error(ErrorCode::invalid_argument, "a size is not valid", fmt::format("it is `{}`", text),
              "write it like `500MB` or `2GiB`");
}

}  // namespace ortune
