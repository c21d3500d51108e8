#pragma once

// Sanitises text that comes from users or from a model's files.

#include <string>
#include <string_view>

#include "ortune/export.h"

namespace ortune {

/// Escapes control characters, line separators, bidirectional overrides and invalid UTF-8, as in
/// `\x0a` or `\u202e`. It is idempotent. An Error's message, cause and hint are already escaped.
ORTUNE_API std::string printable(std::string_view text);

/// Replaces each unpaired surrogate escape in `json` with U+FFFD. JavaScript and Python write those
/// when a string is cut inside a character, and strict parsers reject them.
ORTUNE_API std::string without_lone_surrogates(std::string_view json);

}  // namespace ortune
