#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/names.h"

namespace ortune {

using Json = nlohmann::json;

/// NaN and Infinity read as null. Throws Json::exception if malformed or nested more than 100 deep.
Json parse_json(std::string_view text);
/// Like Json::dump(), but invalid UTF-8 becomes U+FFFD instead of throwing.
std::string dump_json(const Json& json, int indent = -1);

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

template <class T>
Json nullable(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// A Json::exception, for a document that parses but is wrong.
[[noreturn]] void reject_json(const std::string& reason);

/// The enumerator that a member names. Throws Json::exception if there is none.
template <class Enum>
Enum enum_member(const Json& object, const char* key) {
  const std::string name = object.at(key);
  if (const auto value = from_name<Enum>(name)) return *value;
  reject_json("`" + std::string(key) + "` cannot be `" + name + "`");
}

}  // namespace ortune
