#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ortune {

/// The hint for an error about a word that is not in `known`: the likely word, or the choices.
std::string suggest(std::string_view word, const std::vector<std::string>& known);

}  // namespace ortune
