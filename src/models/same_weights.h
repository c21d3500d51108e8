#pragma once

#include <filesystem>
#include <optional>

#include "models/safetensors.h"

namespace ortune {

/// Whether a graph was exported from the model in a safetensors file, judging by a few of its
/// normalisation weights: training changes those, and exporting or quantising does not. Nothing if
/// the file has none.
std::optional<bool> has_weights_of(const std::filesystem::path& graph, const ReadPart& safetensors);

}  // namespace ortune
