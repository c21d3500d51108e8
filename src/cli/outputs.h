#pragma once

// Stops a command from overwriting a file that it reads. main() does this for all commands.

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

/// For an error that comes before those checks. It stops `console` from writing to a stream that is
/// redirected to a file named in `words`.
void spare_named_files(const std::vector<std::string>& words, Console& console);

}  // namespace ortune::cli
