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

/// Returns nullopt if the content is not a shared library, or is truncated.
std::optional<Binary> parse_binary(std::string_view content);
/// Like parse_binary(). Also returns nullopt if the file cannot be read.
std::optional<Binary> read_binary(const std::filesystem::path& path);

/// Whether the file is a shared library that `platform` can load.
bool is_library_for(const std::filesystem::path& path, std::string_view platform);

/// Whether a file is named like a shared library.
bool is_library_name(std::string_view name);

/// A library's name without prefix, extension or version: `cudnn` for `libcudnn.so.9` and for
/// `cudnn64_9.dll`.
std::string library_stem(std::string_view name);

/// The unversioned file name of a library on `platform`.
std::string library_name(std::string_view stem, std::string_view platform);

/// The major version of CUDA that a library was linked with; 0 if unknown.
int cuda_major_of(const Binary& binary);

}  // namespace ortune
