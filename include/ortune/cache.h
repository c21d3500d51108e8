#pragma once

// What providers have compiled, and graphs that ONNX Runtime has optimised. Runtimes, models and
// plans are no part of it.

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

/// The last used first.
ORTUNE_API std::vector<CacheEntry> list_cache(const Context& context);

/// Removes the entries that were used longest ago until the rest fit `limit`, and returns them.
/// One that a process is using stays.
ORTUNE_API std::vector<CacheEntry> prune_cache(const Context& context, std::uint64_t limit);

/// Removes every entry that is not in use, and forgets the checks that `auto` has made.
ORTUNE_API std::vector<CacheEntry> clear_cache(const Context& context);

/// `1024`, `2GB` (powers of 1000), or `2GiB` and `2G` (powers of 1024). Throws Error
/// (`invalid_argument`).
ORTUNE_API std::uint64_t parse_size(std::string_view text);

}  // namespace ortune
