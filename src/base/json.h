#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace ortune {

using Json = nlohmann::json;

/// Throws Json::exception for text that is malformed or nested more than 100 deep.
Json parse_json(std::string_view text);

/// The exception's text without the JSON library's own prefix and without the document's text.
std::string explain(const Json::exception& error);

/// A member of an object; null if there is no such member, or no object.
const Json& member(const Json& object, std::string_view key);

/// Nothing if the member is absent or null. Throws Json::exception if it has another type.
template <class T>
std::optional<T> optional_member(const Json& object, std::string_view key) {
  const Json& value = member(object, key);
  if (value.is_null()) return std::nullopt;
  return value.get<T>();
}

/// A Json::exception, for a document that parses but is wrong.
[[noreturn]] void reject_json(const std::string& reason);

}  // namespace ortune
