#pragma once

// Options by name. Each options struct has one table of its fields (see schema.h), from which
// flags, `ortune.toml`, JSON, worker messages, Python keywords and the reference are made.

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ortune/export.h"
#include "ortune/recipe.h"
#include "ortune/shape_ranges.h"

namespace ortune {

struct OptionField;
struct Schema;
class OptionValues;

/// Specialised beside each table.
template <class Options>
const Schema& schema_of();

/// The value of one option. OptionKind says which alternative a field has; the first means unset.
using OptionValue =
    std::variant<std::monostate, bool, std::int64_t, double, std::string, std::vector<std::string>,
                 std::vector<int>, std::array<double, 3>, std::map<std::string, std::string>,
                 std::map<std::string, double>, std::map<std::string, Shape>,
                 std::map<std::string, DimensionRange>, Recipe, OptionValues>;

/// Values of options, by name. An option that is absent has its default. Immutable and cheap to
/// copy. Errors are `invalid_argument`.
class ORTUNE_API OptionValues {
 public:
  OptionValues() = default;
  /// From a JSON object, whose null members count as absent. Throws for anything else.
  static OptionValues from_json(nlohmann::json object);
  /// The same from its text. An empty text is an empty object.
  static OptionValues parse(std::string_view json);

  /// The fields of `options` that differ from their defaults.
  template <class Options>
  static OptionValues of(const Options& options) {
    return written(schema_of<Options>(), &options, false);
  }
  /// Every field of `options` that has a value, even if that is its default.
  template <class Options>
  static OptionValues all_of(const Options& options) {
    return written(schema_of<Options>(), &options, true);
  }

  /// `options` with each value that its table has a field for; other names are ignored. Throws for
  /// a value that does not fit its field.
  template <class Options>
  [[nodiscard]] Options as(Options options = {}) const {
    read(schema_of<Options>(), &options);
    return options;
  }
  /// The value for one field. Throws if it does not fit.
  [[nodiscard]] OptionValue get(const OptionField& field) const;

  [[nodiscard]] bool empty() const;
  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] const nlohmann::json& json() const;
  /// As parse() takes it.
  [[nodiscard]] std::string text() const;

  /// These values with one more, which replaces any of that name. `{}` removes the name.
  [[nodiscard]] OptionValues with(std::string_view name, const OptionValue& value) const;
  /// These values, and those of `below` that they do not set. Mappings are merged key by key.
  [[nodiscard]] OptionValues over(const OptionValues& below) const;
  /// The values that `schema` has a field for.
  [[nodiscard]] OptionValues only(const Schema& schema) const;
  /// The values that it has no field for.
  [[nodiscard]] OptionValues without(const Schema& schema) const;
  /// Throws, with a suggestion, for a name that is not a public field of one of `schemas`.
  void reject_unknown(std::span<const Schema* const> schemas) const;

  friend bool operator==(const OptionValues& left, const OptionValues& right) {
    return left.text() == right.text();
  }

 private:
  static OptionValues written(const Schema& schema, const void* options, bool with_defaults);
  void read(const Schema& schema, void* options) const;

  std::shared_ptr<const nlohmann::json> values_;
};

}  // namespace ortune
