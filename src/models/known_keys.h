#pragma once

#include <initializer_list>
#include <string_view>

#include "base/json.h"
#include "ortune/error.h"

namespace ortune {

/// The error for a setting in a model's `file` that affects results and that ortune does not
/// support.
Error cannot_follow(std::string_view file, std::string_view what);

/// Throws that error for a member that is not in `known`, unless its value is null or empty.
void refuse_unknown_keys(const Json& object, std::string_view file,
                         std::initializer_list<std::string_view> known);

/// Throws that error if the member is present and its value is not in `allowed`.
void refuse_other_values(const Json& object, std::string_view file, std::string_view key,
                         std::initializer_list<Json> allowed);

}  // namespace ortune
