#pragma once

#include <cstdint>
#include <string>

#include "models/model_files.h"

namespace ortune {

/// The size of an external weights file. Throws if it is missing, has fewer than `needed` bytes, or
/// is a link to somewhere outside the model's folder and the known download caches.
std::uint64_t checked_weights_size(const ModelFiles& files, const std::string& file,
                                   std::uint64_t needed);

}  // namespace ortune
