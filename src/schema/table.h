#pragma once

// For writing a table. Its rows name the members of a default-constructed struct:
//
//   template <>
//   const Schema& schema_of<ModelOptions>() {
//     static const ModelOptions o;
//     static const Schema schema("Model", &o, {option(o.file, {"file", "The graph to use"})});
//     return schema;
//   }

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/names.h"
#include "schema/schema.h"

namespace ortune {

/// How a member's type converts to and from its alternative of OptionValue, `Value`.
template <class T>
struct OptionCodec;

/// For a type that converts implicitly.
template <class T, OptionKind kItsKind, class Alternative = T>
struct PlainCodec {
  using Value = Alternative;
  static void describe(OptionField& field) { field.kind = kItsKind; }
  static OptionValue get(const T& member) { return Value(member); }
  static void set(T& member, Value value) { member = std::move(value); }
};

// clang-format off
template <> struct OptionCodec<bool> : PlainCodec<bool, OptionKind::flag> {};
template <> struct OptionCodec<double> : PlainCodec<double, OptionKind::number> {};
template <> struct OptionCodec<std::string> : PlainCodec<std::string, OptionKind::text> {};
template <> struct OptionCodec<Recipe> : PlainCodec<Recipe, OptionKind::recipe> {};
template <> struct OptionCodec<std::vector<int>> : PlainCodec<std::vector<int>, OptionKind::sizes> {};
// clang-format on
template <>
struct OptionCodec<std::vector<std::string>>
    : PlainCodec<std::vector<std::string>, OptionKind::texts> {};
template <>
struct OptionCodec<std::array<double, 3>>
    : PlainCodec<std::array<double, 3>, OptionKind::channels> {};
template <>
struct OptionCodec<std::map<std::string, double>>
    : PlainCodec<std::map<std::string, double>, OptionKind::number_by_name> {};
template <>
struct OptionCodec<std::map<std::string, Shape>>
    : PlainCodec<std::map<std::string, Shape>, OptionKind::shape_by_name> {};
template <>
struct OptionCodec<std::map<std::string, DimensionRange>>
    : PlainCodec<std::map<std::string, DimensionRange>, OptionKind::range_by_name> {};

template <>
struct OptionCodec<std::filesystem::path>
    : PlainCodec<std::filesystem::path, OptionKind::path, std::string> {
  static OptionValue get(const std::filesystem::path& member) { return member.string(); }
};

template <std::integral T>
struct OptionCodec<T> {
  using Value = std::int64_t;
  static constexpr T kMost = static_cast<T>(
      std::min<std::uint64_t>(std::numeric_limits<T>::max(), std::numeric_limits<Value>::max()));
  static void describe(OptionField& field) {
    field.kind = OptionKind::integer;
    field.capacity = kMost;
  }
  static OptionValue get(T member) { return static_cast<Value>(std::min(member, kMost)); }
  static void set(T& member, Value value) { member = static_cast<T>(value); }
};

template <class Count, class Period>
struct OptionCodec<std::chrono::duration<Count, Period>> {
  using Value = double;
  using Duration = std::chrono::duration<Count, Period>;
  static void describe(OptionField& field) { field.kind = OptionKind::seconds; }
  static OptionValue get(Duration member) { return std::chrono::duration<double>(member).count(); }
  static void set(Duration& member, Value value) {
    member = std::chrono::duration_cast<Duration>(std::chrono::duration<double>(value));
  }
};

/// The enum counts from 0, and its `to_string` is empty past the last enumerator.
template <class Enum>
  requires std::is_enum_v<Enum>
struct OptionCodec<Enum> {
  using Value = std::string;
  static void describe(OptionField& field) {
    field.kind = OptionKind::choice;
    for (int i = 0; !to_string(static_cast<Enum>(i)).empty(); ++i) {
      field.choices.emplace_back(to_string(static_cast<Enum>(i)));
    }
  }
  static OptionValue get(Enum member) { return Value(to_string(member)); }
  static void set(Enum& member, const Value& value) {
    member = from_name<Enum>(value).value_or(member);  // It was checked against `choices`.
  }
};

template <class Enum>
  requires std::is_enum_v<Enum>
struct OptionCodec<std::map<Enum, std::string>> {
  using Value = std::map<std::string, std::string>;
  static void describe(OptionField& field) {
    OptionCodec<Enum>::describe(field);
    field.kind = OptionKind::text_by_choice;
  }
  static OptionValue get(const std::map<Enum, std::string>& member) {
    Value value;
    for (const auto& [key, text] : member) value.emplace(to_string(key), text);
    return value;
  }
  static void set(std::map<Enum, std::string>& member, const Value& value) {
    member.clear();
    for (const auto& [key, text] : value) {
      if (const auto choice = from_name<Enum>(key)) member.emplace(*choice, text);
    }
  }
};

template <class T>
struct OptionCodec<std::optional<T>> : OptionCodec<T> {
  static OptionValue get(const std::optional<T>& member) {
    return member ? OptionCodec<T>::get(*member) : OptionValue();
  }
  static void set(std::optional<T>& member, const OptionCodec<T>::Value& value) {
    OptionCodec<T>::set(member.emplace(), value);
  }
};

/// The row for `member`. Name a `Codec` for one that is not simply read and written.
template <class Codec = void, class T>
OptionRows option(const T& member, OptionField field) {
  using Used = std::conditional_t<std::is_void_v<Codec>, OptionCodec<T>, Codec>;
  const OptionKind stated = field.kind;
  Used::describe(field);
  if (stated != OptionKind::unset) field.kind = stated;
  field.member = &member;
  field.get = [](const void* from) { return Used::get(*static_cast<const T*>(from)); };
  field.set = [](void* to, OptionValue&& value) {
    Used::set(*static_cast<T*>(to), std::get<typename Used::Value>(std::move(value)));
  };
  return {{std::move(field)}, {&member}};
}

ORTUNE_API OptionRows joined(std::initializer_list<OptionRows> parts);

/// The rows of `table`, for the struct of its type at `part`.
ORTUNE_API OptionRows rows_at(const Schema& table, const void* part);

/// The rows of a base or member that has a table of its own.
template <class Part>
OptionRows rows_of(const Part& part) {
  return rows_at(schema_of<Part>(), &part);
}

/// Accounts for members that have no name, such as callbacks and inputs. They are not sent to the
/// worker.
template <class... Members>
OptionRows unnamed(const Members&... members) {
  return {{}, {&members...}};
}

}  // namespace ortune
