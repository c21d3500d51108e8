#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/json.h"
#include "ortune/context.h"
#include "providers/choice.h"

namespace ortune {

inline constexpr std::string_view kProbe = "probe";

/// Runs a Conv and a MatMul on a provider in a child process. Returns what went wrong, or an empty
/// string if both ran on that provider and gave correct results.
std::string probe(const Context& context, const std::filesystem::path& runtime,
                  const ProviderChoice& provider);

/// The child's side. Throws for a failure.
Json run_probe(const Context& context, const Json& request);

}  // namespace ortune
