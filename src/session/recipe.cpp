#include "ortune/recipe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/json.h"
#include "base/strings.h"

namespace ortune {

std::string describe(const Recipe& recipe) {
  std::vector<std::string> parts;
  for (const Rewrite& rewrite : recipe.rewrites) {
    std::string& part = parts.emplace_back(rewrite.module);
    part += (part.empty() ? "" : " ") + rewrite.name;
    const Json parameters = Json::parse(rewrite.parameters, nullptr, false);
    if (const Json& layers = member(parameters, "layers"); layers.is_object()) {
      part += fmt::format(" ({})", counted(std::ssize(layers), "layer"));
    }
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace ortune
