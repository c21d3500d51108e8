#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/platform/file.h"
#include "ortune/cache.h"

namespace ortune {

/// The file that describes an entry. Its timestamp is the last use, and users share a lock on it.
inline constexpr const char* kAboutEntry = "entry.json";

/// The folder of one cache entry, which pruning leaves alone while this lives.
class CacheSlot {
 public:
  /// Creates the entry if necessary, and marks it as used. Returns nullopt if that fails.
  static std::optional<CacheSlot> open(const Context& context, const std::string& key,
                                       const CacheEntry& about);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  /// Whether an earlier load has left anything in it.
  [[nodiscard]] bool is_warm() const;
  /// Deletes what was left in it.
  void empty() const;

  /// Marks an entry of very many files as complete, and records its size, so that pruning need not
  /// add them up each time.
  void finish() const;
  [[nodiscard]] static bool is_finished(const Context& context, const std::string& key);

 private:
  CacheSlot(std::filesystem::path folder, platform::File lease)
      : folder_(std::move(folder)), lease_(std::move(lease)) {}

  std::filesystem::path folder_;
  platform::File lease_;
};

/// The folder for saved check results and memos.
std::filesystem::path checks_folder(const Context& context);

}  // namespace ortune
