#pragma once

#include <filesystem>
#include <optional>

#include "models/safetensors.h"

namespace ortune {

/// Whether a graph was exported from the model in a safetensors file. It compares a few
/// normalisation weights, which training changes but exporting and quantising do not. Returns
/// nullopt if the file has none.
std::optional<bool> has_weights_of(const std::filesystem::path& graph, const ReadPart& safetensors);

}  // namespace ortune
