#pragma once

#include <map>
#include <optional>

#include "tune/field.h"

namespace ortune {

/// Each entry's speed over one of them, the root. Two that never met are compared by way of others,
/// along the path with the least error.
class Speeds {
 public:
  /// Entries in `known` keep the speeds given there.
  Speeds(const Field& field, const Entry& root, std::map<const Entry*, Comparison> known = {});

  /// Its `rounds` are those of the path's shortest comparison.
  [[nodiscard]] std::optional<Comparison> of(const Entry& entry) const;
  /// 0 if it is not known.
  [[nodiscard]] double value_of(const Entry& entry) const;

 private:
  std::map<const Entry*, Comparison> speeds_;
};

}  // namespace ortune
