#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "providers/spec.h"

namespace ortune {

extern const ProviderSpec kArmNn;
extern const ProviderSpec kCann;
extern const ProviderSpec kCoreMl;
extern const ProviderSpec kCpu;
extern const ProviderSpec kCuda;
extern const ProviderSpec kDirectMl;
extern const ProviderSpec kMiGraphX;
extern const ProviderSpec kNnapi;
extern const ProviderSpec kOneDnn;
extern const ProviderSpec kOpenVino;
extern const ProviderSpec kPlugin;
extern const ProviderSpec kQnn;
extern const ProviderSpec kTensorRt;
extern const ProviderSpec kTensorRtRtx;
extern const ProviderSpec kWebGpu;
extern const ProviderSpec kXnnpack;

/// All of them; `plugin`, which stands for any other, is last.
std::span<const ProviderSpec* const> all_providers();

/// Also takes ONNX Runtime's own names. Throws Error (`invalid_argument`).
const ProviderSpec& find_provider(std::string_view name);

/// ortune's name for what ONNX Runtime calls `CUDAExecutionProvider`; an unknown one stays as it
/// is.
std::string provider_named(std::string_view ort_name);

bool runs_on(const ProviderSpec& provider, std::string_view platform);

/// The entries of one of a provider's lists.
std::vector<std::string> words_of(std::string_view list);

}  // namespace ortune
