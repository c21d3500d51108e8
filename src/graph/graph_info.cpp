#include "ortune/graph_info.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace ortune {

std::string describe(const ValueInfo& value) {
  std::string text(to_string(value.type));
  if (value.shape) {
    std::vector<std::string> sizes;
    for (const auto& [size, name] : *value.shape) {
      if (size) {
        sizes.push_back(std::to_string(*size));
      } else {
        sizes.push_back(name.empty() ? "?" : name);
      }
    }
    text += fmt::format(" [{}]", fmt::join(sizes, ", "));
  }
  switch (value.kind) {
    case ValueInfo::Kind::tensor: break;
    case ValueInfo::Kind::sequence: text = "sequence of " + text; break;
    case ValueInfo::Kind::map: text = "map to " + text; break;
    case ValueInfo::Kind::other: text = "sparse or opaque"; break;
  }
  return value.optional ? text + " (optional)" : text;
}

}  // namespace ortune
