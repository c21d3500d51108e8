#pragma once

#include <cstdint>
#include <filesystem>

namespace ortune {

inline constexpr std::uint64_t kLargestSingleFile = 2'100'000'000;

/// Writes a copy of a graph with its external weights inside it.
void write_single_file(const std::filesystem::path& graph, const std::filesystem::path& copy);

}  // namespace ortune
