#pragma once

#include <filesystem>

namespace ortune {

inline constexpr const char* kSeal = "complete";

/// Marks the files that have been written to a folder of the cache as complete.
void seal(const std::filesystem::path& folder);

/// Seals a sealed folder again, if files have been written to it since.
void extend_seal(const std::filesystem::path& folder);

/// Whether it was sealed, and still has that content. Every byte is read, since the runtime would
/// load damaged weights without a word.
bool is_intact(const std::filesystem::path& folder);

}  // namespace ortune
