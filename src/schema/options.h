#pragma once

// Options by name. Each options struct has one table of its fields, from which flags,
// `ortune.toml`, JSON, worker messages, Python keywords and the reference are made.

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ortune {

struct OptionField;

/// The field table of one options struct.
struct Schema;

/// Specialised beside each table.
template <class Options>
const Schema& schema_of();

/// Values of options, by name. An option that is absent has its default. Cheap to copy.
class OptionValues {
 public:
  OptionValues() = default;
  /// From a JSON object. Throws Error (`invalid_argument`) for anything else.
  static OptionValues parse(std::string_view json);
  /// The fields of `options` that differ from their defaults.
  template <class Options>
  static OptionValues of(const Options& options) {
    const Options defaults{};
    return written(schema_of<Options>(), &options, &defaults);
  }

  /// `options` with each value that its table has a field for; other names are ignored. Throws
  /// Error
  /// (`invalid_argument`) for a value that does not fit its field.
  template <class Options>
  [[nodiscard]] Options as(Options options = {}) const {
    read(schema_of<Options>(), &options);
    return options;
  }

  [[nodiscard]] bool empty() const;
  [[nodiscard]] std::vector<std::string> names() const;
  /// As parse() takes it.
  [[nodiscard]] std::string text() const;
  /// These values, and those of `below` that they do not set.
  [[nodiscard]] OptionValues over(const OptionValues& below) const;
  /// The values that `schema` has a field for.
  [[nodiscard]] OptionValues only(const Schema& schema) const;

 private:
  static OptionValues written(const Schema& schema, const void* options, const void* defaults);
  void read(const Schema& schema, void* options) const;

  std::shared_ptr<const nlohmann::json> values_;
};

}  // namespace ortune
