#pragma once

// Generated inputs for speech models.

#include <cstddef>
#include <vector>

#include "ortune/tensor.h"

namespace ortune {

/// Sounds with the pitch, formants and rhythm of speech, but no words. They are the same each time,
/// and have at most `longest` samples. Whisper decodes them with kGeneratedTokens forced.
std::vector<std::vector<float>> generate_clips(std::size_t longest, std::size_t count);
inline constexpr std::size_t kGeneratedTokens = 24;

/// Values from -1 to 1.
Tensor noise_tensor(unsigned seed, DataType type, const Shape& shape);

}  // namespace ortune
