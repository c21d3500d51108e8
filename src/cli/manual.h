#pragma once

// The man page, the reference of options and shell completions, made from the flags themselves.

#include <string>

#include "cli/parser.h"

namespace ortune::cli {

std::string man_page(const Usage& program);
/// The text of docs/options.md.
std::string options_page(const Usage& program);
/// For `bash`, `zsh` or `fish`.
std::string completions(const Usage& program, const std::string& shell);

}  // namespace ortune::cli
