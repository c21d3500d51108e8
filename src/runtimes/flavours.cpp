#include "runtimes/flavours.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/named.h"
#include "base/strings.h"
#include "base/version_number.h"
#include "runtimes/binary/binary.h"

namespace ortune {
namespace {

constexpr auto kFlavours = std::to_array<Flavour>({
    {"cpu", "onnxruntime", "cpu"},
    {"cuda13", "onnxruntime-gpu", "cuda", "CUDA", "cuda", 13},
    {"cuda12", "onnxruntime-gpu", "cuda", "CUDA", "cuda", 12},
    {"openvino", "onnxruntime-openvino", "openvino", "OpenVINO", "openvino"},
    {"webgpu", "onnxruntime-webgpu", "webgpu"},
    {"directml", "onnxruntime-directml", "directml", "DML"},
    {"migraphx", "onnxruntime-migraphx", "migraphx", "MIGraphX", "migraphx"},
    {"cann", "onnxruntime-cann", "cann", "", "cann"},
    {"plugin-tensorrt-rtx-cuda13", "onnxruntime-ep-nv-tensorrt-rtx-cu13", "tensorrt-rtx", "", "",
     13},
    {"plugin-tensorrt-rtx-cuda12", "onnxruntime-ep-nv-tensorrt-rtx-cu12", "tensorrt-rtx", "", "",
     12},
    {"plugin-openvino", "onnxruntime-ep-openvino", "openvino"},
    {"plugin-webgpu", "onnxruntime-ep-webgpu", "webgpu"},
    {"plugin-qnn", "onnxruntime-qnn", "qnn"},
});

struct PlatformNames {
  std::string_view name;
  std::string_view in_asset;
  std::string_view tag_start;
  std::string_view tag_end;
};

constexpr auto kPlatformNames = std::to_array<PlatformNames>({
    {"linux-x64", "linux-x64", "linux", "x86_64"},
    {"linux-arm64", "linux-aarch64", "linux", "aarch64"},
    {"macos-arm64", "osx-arm64", "macosx", "arm64"},
    {"macos-x64", "osx-x86_64", "macosx", "x86_64"},
    {"windows-x64", "win-x64", "win", "amd64"},
    {"windows-arm64", "win-arm64", "win", "arm64"},
});

/// The default GPU packages moved from CUDA 12 to 13 in this release.
constexpr std::string_view kFirstWithCuda13 = "1.27";

std::optional<RuntimeBuild> wheel_named(std::string_view file) {
  const std::vector<std::string> parts = split(file.substr(0, file.rfind('.')), '-');
  if (parts.size() < 5) return std::nullopt;
  std::string package = ascii_lower(parts[0]);
  std::ranges::replace(package, '_', '-');
  RuntimeBuild build{.flavour = package, .version = parts[1], .origin = std::string(file)};
  for (const PlatformNames& each : kPlatformNames) {
    if (contains(parts.back(), each.tag_start) && parts.back().ends_with(each.tag_end)) {
      build.platform = each.name;
    }
  }
  if (build.kind() == RuntimeKind::library) return build;
  for (const Flavour& flavour : kFlavours) {
    build.flavour = flavour.name;
    if (package_of(build) == package) return build;
  }
  return std::nullopt;
}

}  // namespace

std::span<const Flavour> flavours() { return kFlavours; }

const Flavour* find_flavour(std::string_view name) { return find_named(kFlavours, name); }

int cuda_major_of(std::string_view flavour) {
  if (const Flavour* known = find_flavour(flavour)) return known->cuda;
  if (RuntimeBuild{std::string(flavour)}.kind() != RuntimeKind::library) return 0;
  return contains(flavour, "-cu12") ? 12 : 13;
}

std::string package_of(const RuntimeBuild& build) {
  if (build.kind() == RuntimeKind::library) return build.flavour;
  const Flavour* flavour = find_flavour(build.flavour);
  if (flavour == nullptr) return {};
  const int default_cuda = is_older(build.version, kFirstWithCuda13) ? 12 : 13;
  if (flavour->provider == "cuda" && flavour->cuda != default_cuda) return {};
  return std::string(flavour->package);
}

std::string release_asset(const RuntimeBuild& build) {
  const PlatformNames* platform = find_named(kPlatformNames, build.platform);
  if (platform == nullptr) return {};
  const bool cuda = build.platform == "linux-x64" || build.platform == "windows-x64";
  std::string_view variant;
  if (cuda && build.flavour == "cuda12") {
    variant = is_older(build.version, kFirstWithCuda13) ? "-gpu" : "-gpu_cuda12";
  } else if (cuda && build.flavour == "cuda13" && !is_older(build.version, "1.24.1")) {
    variant = "-gpu_cuda13";
  } else if (build.flavour != "cpu") {
    return {};
  }
  return fmt::format("onnxruntime-{}{}-{}.{}", platform->in_asset, variant, build.version,
                     build.platform.starts_with("windows") ? "zip" : "tgz");
}

std::optional<RuntimeBuild> build_named(std::string_view file) {
  if (file.ends_with(".whl")) return wheel_named(file);
  const std::string_view stem = file.substr(0, file.rfind('.'));
  RuntimeBuild build{.version = std::string(stem.substr(stem.rfind('-') + 1)),
                     .source = RuntimeSource::release,
                     .origin = std::string(file)};
  for (const PlatformNames& platform : kPlatformNames) {
    for (const Flavour& flavour : kFlavours) {
      build.flavour = flavour.name;
      build.platform = platform.name;
      if (!file.empty() && release_asset(build) == file) return build;
    }
  }
  return std::nullopt;
}

std::string provider_library_name(std::string_view library, std::string_view platform) {
  return library_name(fmt::format("onnxruntime_providers_{}", library), platform);
}

}  // namespace ortune
