#pragma once

#include <string_view>
#include <vector>

namespace ortune {

/// The leading numbers of a version: 1, 24 and 0 for `1.24.0.dev3`.
std::vector<int> version_numbers(std::string_view version);

/// Missing numbers count as 0, so `580` is not older than `580.0`.
bool is_older(std::string_view version, std::string_view other);

}  // namespace ortune
