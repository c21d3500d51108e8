#pragma once

// Copies a build's libraries and licences into `staged.folder`, without subfolders, and lists them
// in `staged.files`. Paths from an archive are never followed, and no links are created.

#include <filesystem>
#include <string>

#include "runtimes/installed.h"

namespace ortune {

/// Whether the path is a file other than a shared library.
bool is_archive(const std::filesystem::path& path);

/// Throws Error (`integrity`) if the archive is damaged, or an entry points outside it.
void gather_archive(const Context& context, const std::filesystem::path& archive,
                    Installed& staged);

/// Gathers from a library or a folder. The files of a system runtime are listed but not copied.
void gather_folder(const Context& context, const std::filesystem::path& source, Installed& staged);

/// A hash of the list of files, for a build that did not come from an archive.
std::string listing_hash(const Installed& staged);

}  // namespace ortune
