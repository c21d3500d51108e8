#include "models/known_keys.h"

#include <fmt/format.h>

#include <algorithm>

namespace ortune {

Error cannot_follow(std::string_view file, std::string_view what) {
  return {ErrorCode::unsupported, "cannot give the answers that this model declares",
          fmt::format("its `{}` has {}, which ortune cannot follow", file, what),
          "take it out of a copy of the model if it changes nothing; otherwise prepare the inputs "
          "elsewhere, and pass them to `ortune run`"};
}

void refuse_unknown_keys(const Json& object, std::string_view file,
                         std::initializer_list<std::string_view> known) {
  if (!object.is_null() && !object.is_object()) reject_json("settings are not a JSON object");
  for (const auto& [key, value] : object.items()) {
    if (value.empty() || std::ranges::count(known, key) > 0) continue;
    throw cannot_follow(file, fmt::format("`{:.60}`", key));
  }
}

void refuse_other_values(const Json& object, std::string_view file, std::string_view key,
                         std::initializer_list<Json> allowed) {
  const Json& value = member(object, key);
  if (value.is_null() || std::ranges::count(allowed, value) > 0) return;
  throw cannot_follow(file, fmt::format("`{}` set to {:.60}", key, value.dump(-1, ' ', true)));
}

}  // namespace ortune
