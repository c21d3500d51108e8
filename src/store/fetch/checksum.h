#pragma once

#include <filesystem>
#include <string>

namespace ortune {

std::string sha256_of(const std::filesystem::path& path);

/// The name that Git gives the file's content, which is how the Hub identifies small files.
std::string git_blob_hash_of(const std::filesystem::path& path);

}  // namespace ortune
