#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ortune {

/// The hint for a word that is not one of `known`.
std::string suggest(std::string_view word, const std::vector<std::string>& known);

}  // namespace ortune
