#include "providers/providers.h"

#include <fmt/format.h>

#include "ortune/error.h"

namespace ortune {

std::vector<std::string> resolve_providers(std::span<const std::string> requested) {
  for (const std::string& provider : requested) {
    if (provider == "auto" || provider == "cpu") continue;
    throw Error(ErrorCode::unsupported, fmt::format("provider `{}` cannot be used", provider),
                "this version of ortune drives only the `cpu` provider, which takes no options",
                "pass `--provider cpu`, or leave the flag out");
  }
  return {"cpu"};
}

}  // namespace ortune
