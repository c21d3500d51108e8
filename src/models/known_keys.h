#pragma once

#include <initializer_list>
#include <string_view>

#include "base/json.h"
#include "ortune/error.h"

namespace ortune {

/// For something in a model's `file` that changes the answer, and that ortune cannot follow.
Error cannot_follow(std::string_view file, std::string_view what);

/// Throws that for a member that is not `known`, unless it is null or an empty list or object.
void refuse_unknown_keys(const Json& object, std::string_view file,
                         std::initializer_list<std::string_view> known);

/// Throws that if the member is there, and has none of the `allowed` values.
void refuse_other_values(const Json& object, std::string_view file, std::string_view key,
                         std::initializer_list<Json> allowed);

}  // namespace ortune
