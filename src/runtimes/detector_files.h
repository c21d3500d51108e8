#pragma once

// Silero VAD, the default voice detector. Like a runtime, it comes from its maker's wheel.

#include <filesystem>
#include <string>
#include <string_view>

#include "ortune/context.h"

namespace ortune {

inline constexpr std::string_view kInstallDetector = "install_detector";

inline constexpr const char* kDetectorPackage = "silero-vad";
inline constexpr const char* kDetectorVersion = "6.3";
inline constexpr const char* kDetectorWheelHash =
    "4ac390372ab796e13051684f3f61bb87e2ee49ed947626285f4d55a19e6a3b90";
inline constexpr const char* kDetectorGraph = "silero_vad_16k_sequence.onnx";
inline constexpr const char* kDetectorLicence = "LICENSE";
/// The file beside the graph that holds its hash_files().
inline constexpr const char* kDetectorChecksum = "checksum";
/// Its folder in a bundle.
inline constexpr const char* kBundledDetector = "detector";

/// Its folder in the store, which may not exist.
std::filesystem::path detector_folder(const Context& context);
bool has_intact_detector(const std::filesystem::path& folder);

/// The graph that `wanted` names, else ORTUNE_VAD's, else the default, which is fetched if
/// necessary. Empty for `none`, and in a bundle that has no detector.
std::filesystem::path detector_file(const Context& context, const std::string& wanted = {});

}  // namespace ortune
