#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "ortune/context.h"

namespace ortune {

struct WantedWheel {
  std::string label;
  std::string requirement;
  /// pip's command and options. The last of them takes the folder for the wheel.
  std::vector<std::string> selection;
  std::string hint;        ///< For a failure of the network.
  std::uint64_t size = 0;  ///< 0 if it is not known.
};

/// Downloads a wheel into `staging` with pip, so that the user's mirror and proxy apply. Throws
/// Error: `network` if pip is missing or finds no wheel, and `io` if the disk is full.
std::filesystem::path download_wheel(const Context& context, const WantedWheel& wanted,
                                     const std::filesystem::path& staging);

}  // namespace ortune
