#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "ortune/context.h"

namespace ortune {

/// Returns the next bytes of a file, or an empty string at its end.
using Chunks = std::function<std::string()>;

/// Reads a file, or standard input for `-`. Waiting for a pipe can be cancelled.
Chunks chunks_of(const Context& context, const std::filesystem::path& path);

/// The content of `chunks`, inflated if that is gzip. The first chunk has eight bytes or more, or
/// else the whole first line. `name` is for errors.
Chunks unpacked(Chunks chunks, std::string name);

}  // namespace ortune
