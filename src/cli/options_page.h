#pragma once

#include <string>

#include "cli/parser.h"

namespace ortune::cli {

/// docs/options.md, made from the field tables and the flags of `program`.
std::string options_page(const Usage& program);

}  // namespace ortune::cli
