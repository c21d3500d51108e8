#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace ortune {

inline constexpr std::string_view kDefaultFlavour = "cpu";
inline constexpr std::string_view kDefaultVersion = "1.32.0";

/// An official wheel, which is only unpacked: the Python version merely picks one file to pin.
struct CatalogueEntry {
  std::string_view flavour;
  std::string_view version;
  std::string_view platform;
  std::string_view package;
  std::string_view python;
  std::string_view platform_tag;
  std::uint64_t size;
  std::string_view sha256;
  std::string_view library;
};

std::span<const CatalogueEntry> catalogue();

}  // namespace ortune
