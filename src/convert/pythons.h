#pragma once

// Which Python runs the exporter, and with which packages.

#include <filesystem>
#include <string>

#include "convert/exporter.h"
#include "store/cache_slot.h"

namespace ortune {

struct Python {
  std::string program;
  std::string abi;  ///< Such as `cpython-311 linux-x86_64`. Pythons of one ABI share packages.
  bool has_packages = false;
  std::string lacks;  ///< A clause that says what is missing, if anything is.
};

/// The first Python that has the packages for this model, or else one that can run the pinned ones.
/// If `wanted` is given, no other is considered.
Python choose_python(const Context& context, const Exporter& exporter, const std::string& wanted);

/// The cache entry with the pinned packages. They are installed if it is not there yet.
CacheSlot pinned_packages(const Context& context, const Exporter& exporter, const Python& python);

inline std::filesystem::path packages_of(const CacheSlot& slot) {
  return slot.folder() / "packages";
}

}  // namespace ortune
