#pragma once

// The cache holds engines compiled by providers, graphs optimised by ONNX Runtime, and the Python
// packages of `ortune convert`. It does not hold runtimes, models or plans.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"

namespace ortune {

struct CacheEntry {
  std::filesystem::path path;
  std::string model;
  std::string runtime;
  std::vector<std::string> providers;
  std::uint64_t bytes = 0;
  std::int64_t used_at_ms = 0;  ///< Since the Unix epoch.
};

/// Lists the entries, most recently used first.
ORTUNE_API std::vector<CacheEntry> list_cache(const Context& context);

/// Removes the least recently used entries until the rest fit in `limit` bytes, and returns the
/// removed ones. Entries that a process is using are kept.
ORTUNE_API std::vector<CacheEntry> prune_cache(const Context& context, std::uint64_t limit);

/// Removes every entry that is not in use, and the saved results of the `auto` provider's checks.
ORTUNE_API std::vector<CacheEntry> clear_cache(const Context& context);

/// Parses a size in bytes: `1024`, `2GB` (powers of 1000), or `2GiB` and `2G` (powers of 1024).
/// Throws Error (`invalid_argument`).
ORTUNE_API std::uint64_t parse_size(std::string_view text);

}  // namespace ortune
