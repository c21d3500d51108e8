#pragma once

// For the .cpp files that build documents. It includes the JSON library, which is slow to compile.

#include <boost/preprocessor/seq/for_each.hpp>
#include <boost/preprocessor/stringize.hpp>
#include <boost/preprocessor/tuple/elem.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "interop/documents.h"

namespace ortune::interop {

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <class T, class Describe>
Json list_of(const std::vector<T>& items, Describe describe) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(describe(item));
  return list;
}

template <class T>
Json documents(const std::vector<T>& items) {
  return list_of(items, [](const T& item) { return document(item); });
}

/// Builds a JSON object, with its members in the order of the calls.
///
/// The library's initialiser lists expand to constructors and clean-up code for every member. Here
/// a member is one call of a function that is compiled once for each type.
class Object {
 public:
  explicit Object(Json members = Json::object()) : members_(std::move(members)) {}

  /// An unset optional is null, an enumerator is its name, and a result is its document().
  template <class T>
  [[gnu::noinline]] Object& add(const char* name, const T& value) {
    members_[name] = converted(value);
    return *this;
  }

  /// An empty text is null.
  [[gnu::noinline]] Object& or_null(const char* name, const std::string& text) {
    return add(name, interop::or_null(text));
  }

  operator Json() { return std::move(members_); }  // NOLINT(misc-explicit-constructor)

 private:
  template <class T>
  static Json converted(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      return to_string(value);
    } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
      return value.string();
    } else if constexpr (std::is_constructible_v<Json, T>) {
      return value;
    } else {
      return document(value);
    }
  }

  template <class T>
  static Json converted(const std::optional<T>& value) {
    return value ? converted(*value) : Json();
  }

  template <class T>
  static Json converted(const std::vector<T>& items) {
    return list_of(items, [](const T& item) { return converted(item); });
  }

  Json members_;
};

}  // namespace ortune::interop

// For members that have their field's name: `.ORTUNE_ADD(row, a, b)` is
// `.add("a", row.a).add("b", row.b)`.
#define ORTUNE_ADD(...) ORTUNE_CALLS(add, __VA_ARGS__)
#define ORTUNE_OR_NULL(...) ORTUNE_CALLS(or_null, __VA_ARGS__)
#define ORTUNE_CALLS(call, of, first, ...) \
  call(#first, (of).first)                 \
      BOOST_PP_SEQ_FOR_EACH(ORTUNE_CALL, (call, of), BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))
#define ORTUNE_CALL(_, with, name) \
  .BOOST_PP_TUPLE_ELEM(0, with)(BOOST_PP_STRINGIZE(name), BOOST_PP_TUPLE_ELEM(1, with).name)
