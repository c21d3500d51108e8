#pragma once

#include <filesystem>

namespace ortune {

/// Marks the files that have been written to a folder of the cache as complete.
void seal(const std::filesystem::path& folder);

/// Whether it was sealed, and nothing has changed it since. The runtime would load damaged weights
/// without a word. If only the files' times have changed, the seal takes on the new ones.
bool is_intact(const std::filesystem::path& folder);

}  // namespace ortune
