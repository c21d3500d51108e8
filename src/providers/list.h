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

/// Every provider. The last is `plugin`, which stands for any provider that is not listed.
std::span<const ProviderSpec* const> all_providers();

/// Accepts ortune's name or ONNX Runtime's. Throws Error (`invalid_argument`).
const ProviderSpec& find_provider(std::string_view name);

/// Turns a name such as `CUDAExecutionProvider` into ortune's. An unknown name is kept as it is.
std::string provider_named(std::string_view ort_name);

bool runs_on(const ProviderSpec& provider, std::string_view platform);

/// Splits one of the space-separated lists in ProviderSpec.
std::vector<std::string> words_of(std::string_view list);

}  // namespace ortune
