#pragma once

// Reads shared libraries of any system without loading them.

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace ortune {

struct Binary {
  std::string format;                  ///< `ELF`, `Mach-O` or `PE`.
  std::vector<std::string> platforms;  ///< Several for a universal library.
  std::string soname;
  std::vector<std::string> needed;
  std::vector<std::string> run_paths;
  std::set<std::string, std::less<>> exports;
};

/// Nothing for what is not a shared library, or is cut short.
std::optional<Binary> parse_binary(std::string_view content);
/// The same; also nothing for a file that cannot be read.
std::optional<Binary> read_binary(const std::filesystem::path& path);

/// Whether a file is named like a shared library.
bool is_library_name(std::string_view name);

/// A library's name without prefix, extension or version: `cudnn` for `libcudnn.so.9` and for
/// `cudnn64_9.dll`.
std::string library_stem(std::string_view name);

/// The file that a library of this stem has on `platform`, without a version.
std::string library_name(std::string_view stem, std::string_view platform);

/// The major version of CUDA that a library was linked with; 0 if it does not show.
int cuda_major_of(const Binary& binary);

}  // namespace ortune
