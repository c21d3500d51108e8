#pragma once

// The official packages, and how their files are named.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ortune/runtime_store.h"

namespace ortune {

struct Flavour {
  std::string_view name;
  std::string_view package;
  std::string_view provider;  ///< The provider that this flavour is chosen for.
  std::string_view symbol;    ///< The suffix of its `OrtSessionOptionsAppend...` export.
  std::string_view library;   ///< The suffix of its provider library's name.
  int cuda = 0;
};

std::span<const Flavour> flavours();
/// Returns null for user-defined names and for NVIDIA's libraries.
const Flavour* find_flavour(std::string_view name);

/// The major version of CUDA that a flavour or one of NVIDIA's packages is for; 0 for none.
int cuda_major_of(std::string_view flavour);

/// Its name on the package index; empty if no wheel has this flavour at this version.
std::string package_of(const RuntimeBuild& build);

/// The name of its release archive; empty if there is none.
std::string release_asset(const RuntimeBuild& build);

/// Identifies a build from the file name of an official wheel or release archive.
std::optional<RuntimeBuild> build_named(std::string_view file);

/// The file of a provider library, such as `libonnxruntime_providers_cuda.so`.
std::string provider_library_name(std::string_view library, std::string_view platform);

}  // namespace ortune
