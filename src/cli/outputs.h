#pragma once

// Keeps every output off the files that the command reads. main() does this for all commands.

#include <filesystem>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "cli/console.h"

namespace ortune::cli {

/// Throws if `-o` or `--report` could not be written, or if one of them, standard output or
/// standard error is a file that `args` read. `console` then stays off such a stream.
void check_outputs(const Arguments& args, Console& console);

/// The same for files whose names a command makes up.
void check_outputs(const Arguments& args, const std::vector<std::filesystem::path>& paths);

/// For an error before any of that: keeps `console` off each stream that one of `words` names.
void spare_named_files(const std::vector<std::string>& words, Console& console);

}  // namespace ortune::cli
