#pragma once

#include <filesystem>

namespace ortune {

/// An entry's copy of the model. No provider writes there, so a change to it is damage.
inline constexpr const char* kSourceCopy = "source";

inline constexpr const char* kSeal = "complete";

/// Marks the files that have been written to a folder of the cache as complete.
void seal(const std::filesystem::path& folder);

/// Seals a sealed folder again, if files have been written to it since.
void extend_seal(const std::filesystem::path& folder);

/// Whether it was sealed, and still has that content. Every byte is read, since the runtime would
/// load damaged weights without a word.
bool is_intact(const std::filesystem::path& folder);

}  // namespace ortune
