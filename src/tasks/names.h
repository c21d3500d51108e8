#pragma once

namespace ortune {

// As plans and `--task` spell them.
inline constexpr const char* kEmbedTask = "embed";
inline constexpr const char* kRerankTask = "rerank";
inline constexpr const char* kTranscribeTask = "transcribe";
inline constexpr const char* kClassifyTask = "classify";
inline constexpr const char* kTensorsTask = "tensors";

}  // namespace ortune
