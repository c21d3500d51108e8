#pragma once

// The field table of an options struct, as its readers see it. table.h is for writing one.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "schema/options.h"

namespace ortune {

/// The type of an option. Each comment starts with its alternative of OptionValue.
enum class OptionKind {
  unset,
  flag,            ///< bool.
  integer,         ///< int64; never negative.
  bytes,           ///< int64. A flag also takes `2GB`.
  number,          ///< double.
  share,           ///< double, from 0 to 1. A flag also takes `95%`.
  seconds,         ///< double; positive. A flag also takes `500ms`.
  text,            ///< string.
  path,            ///< string.
  choice,          ///< string; one of OptionField::choices.
  texts,           ///< vector<string>.
  providers,       ///< vector<string>; each is `NAME[:KEY=VALUE,...]`.
  sizes,           ///< vector<int>.
  channels,        ///< array<double, 3>: red, green and blue.
  text_by_choice,  ///< map<string, string>, whose keys are among OptionField::choices.
  number_by_name,  ///< map<string, double>.
  shape_by_name,   ///< map<string, Shape>.
  range_by_name,   ///< map<string, DimensionRange>.
  recipe,          ///< Recipe. Users give the names of rewrites.
  nested,          ///< OptionValues, of another options struct.
};

/// Bits for OptionField::marks.
namespace mark {
inline constexpr unsigned kPerCall = 1U << 0;   ///< One call of a loaded task may set it.
inline constexpr unsigned kPlanKey = 1U << 1;   ///< Its resolved value is in a plan's key.
inline constexpr unsigned kToml = 1U << 2;      ///< `ortune.toml` may set it.
inline constexpr unsigned kNoFlag = 1U << 3;    ///< No flag is made from its row.
inline constexpr unsigned kInternal = 1U << 4;  ///< For C++ and the worker; users cannot name it.
}  // namespace mark

/// One row of a table.
struct ORTUNE_API OptionField {
  [[nodiscard]] bool is(unsigned mark) const { return (marks & mark) != 0; }
  [[nodiscard]] OptionValue default_value() const { return get(member); }
  /// With its dashes: `--max-tokens`.
  [[nodiscard]] std::string flag_name() const;
  [[nodiscard]] std::string_view toml_name() const { return toml_key.empty() ? name : toml_key; }
  /// What a value must be, for messages and the reference: `a whole number from 1 to 1024`.
  [[nodiscard]] std::string expected() const;
  /// Whether the numbers in `value` lie between `least` and `most`.
  [[nodiscard]] bool in_range(const OptionValue& value) const;

  std::string_view name;  ///< In JSON and Python.
  std::string_view help;
  unsigned marks = 0;
  OptionKind kind = OptionKind::unset;  ///< option() takes it from the member's type.
  /// The range that a flag or `ortune.toml` may give. The library's callers may pass more, such as
  /// 0 threads, and the code that uses a value checks it.
  std::int64_t least = 0;
  std::int64_t most = std::numeric_limits<int>::max();
  std::string_view flag;         ///< If it is not the name with dashes.
  std::string_view placeholder;  ///< Stands for the value in help, if the kind's own will not do.
  std::string_view toml_key;     ///< If it is not the name.

  // option() fills these in.
  std::vector<std::string> choices;
  std::int64_t capacity = 0;     ///< The largest integer that the member holds.
  const void* member = nullptr;  ///< In Schema::defaults.
  OptionValue (*get)(const void* member) = nullptr;
  void (*set)(void* member, OptionValue&& value) = nullptr;
};

/// Some rows of a table, and the members of its struct that they account for.
struct OptionRows {
  std::vector<OptionField> fields;
  std::vector<const void*> members;
};

struct ORTUNE_API Schema {
  /// `default_options` is a default-constructed struct that is never destroyed before the schema.
  /// The rows refer to its members.
  Schema(std::string_view heading, const void* default_options,
         std::initializer_list<OptionRows> rows);

  /// Null if there is no such field.
  [[nodiscard]] const OptionField* find(std::string_view name) const;
  /// Where the member of `field` lies in the struct.
  [[nodiscard]] std::ptrdiff_t offset_of(const OptionField& field) const;

  std::string_view title;  ///< A heading for help and the reference.
  const void* defaults;
  std::vector<OptionField> fields;
  /// How many bases and members the rows account for. A test compares it with the struct.
  std::size_t member_count = 0;
};

}  // namespace ortune
