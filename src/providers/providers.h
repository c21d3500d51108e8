#pragma once

#include <span>
#include <string>
#include <vector>

namespace ortune {

/// The providers that a request comes to, in order. Empty or `auto` leaves the choice to ortune.
/// Throws for one that cannot be used: nothing is ever put in its place.
std::vector<std::string> resolve_providers(std::span<const std::string> requested);

}  // namespace ortune
