#pragma once

#include <cstdint>
#include <string>

#include "models/model_files.h"

namespace ortune {

/// The size of one of a model's files of weights. Throws if it is missing, has fewer than `needed`
/// bytes, or is a link to somewhere that weights have no reason to be.
std::uint64_t checked_weights_size(const ModelFiles& files, const std::string& file,
                                   std::uint64_t needed);

}  // namespace ortune
