#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/json.h"
#include "ortune/context.h"
#include "providers/choice.h"

namespace ortune {

inline constexpr std::string_view kProbe = "probe";

/// Has a child process run a Conv and a MatMul on a provider. Returns what went wrong, or nothing
/// if both ran there and gave the right numbers.
std::string probe(const Context& context, const std::filesystem::path& runtime,
                  const ProviderChoice& provider);

/// The child's side. Throws for a failure.
Json run_probe(const Context& context, const Json& request);

}  // namespace ortune
