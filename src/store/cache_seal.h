#pragma once

#include <filesystem>

namespace ortune {

/// The subfolder with an entry's copy of the model. Providers never write there.
inline constexpr const char* kSourceCopy = "source";

inline constexpr const char* kSeal = "complete";

/// Seals a cache folder: records a hash of its files, which marks them as complete.
void seal(const std::filesystem::path& folder);

/// Seals a sealed folder again, if files have been written to it since.
void extend_seal(const std::filesystem::path& folder);

/// Whether the folder is sealed and still matches its seal. It reads every byte, because ONNX
/// Runtime would load damaged weights without an error.
bool is_intact(const std::filesystem::path& folder);

}  // namespace ortune
