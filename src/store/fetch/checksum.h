#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ortune {

std::string sha256_of(const std::filesystem::path& path);
std::string sha256_of_text(std::string_view text);

/// The name that Git gives the file's content, which is how the Hub identifies small files.
std::string git_blob_hash_of(const std::filesystem::path& path);

}  // namespace ortune
