#pragma once

// For text that comes from users or from a model's files.

#include <string>
#include <string_view>

#include "ortune/export.h"

namespace ortune {

/// `text` with whatever could start a line, command a terminal or reorder what is shown written as
/// an escape, such as `\x0a` or `\u202e`. So are bytes that are not UTF-8. A second pass changes
/// nothing. An Error's parts have been through this already.
ORTUNE_API std::string printable(std::string_view text);

/// `json` with U+FFFD for each escape that is half of a surrogate pair. JavaScript and Python write
/// those for a string that was cut inside a character, and strict parsers refuse them.
ORTUNE_API std::string without_lone_surrogates(std::string_view json);

}  // namespace ortune
