#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <utility>

namespace ortune::cli {

/// A regular file, however it is reached.
struct FileIdentity {
  std::pair<std::uint64_t, std::uint64_t> key;  ///< Its device, and its number there.
  bool empty = false;
};

/// Nothing for what is missing, or is no regular file. Links are followed.
std::optional<FileIdentity> identify(const std::filesystem::path& path);
std::optional<FileIdentity> identify(std::FILE* stream);

}  // namespace ortune::cli
