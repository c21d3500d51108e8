#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "ortune/context.h"

namespace ortune {

struct RuntimeFile {
  std::string flavour;
  std::filesystem::path library;  ///< Absolute.
};

/// Finds the library for a runtime as Runtime::open() names it, fetching it if the store lacks it.
RuntimeFile locate_runtime(const Context& context, std::string_view spec);

}  // namespace ortune
