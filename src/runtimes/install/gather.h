#pragma once

// Puts a build's libraries and licences side by side in `staged.folder`, and lists them in
// `staged.files`. No name from outside is ever used as a path, and no link is made.

#include <filesystem>
#include <string>

#include "runtimes/installed.h"

namespace ortune {

/// Whether it is a file, and no shared library.
bool is_archive(const std::filesystem::path& path);

/// Throws Error (`integrity`) for an archive that is damaged, or has an entry that leaves it.
void gather_archive(const Context& context, const std::filesystem::path& archive,
                    Installed& staged);

/// From a library, or a folder that has one. A system's files are listed, but not copied.
void gather_folder(const Context& context, const std::filesystem::path& source, Installed& staged);

/// What stands for the hash of an archive where there is none.
std::string listing_hash(const Installed& staged);

}  // namespace ortune
