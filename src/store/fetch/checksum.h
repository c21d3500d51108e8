#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ortune {

std::string sha256_of(const std::filesystem::path& path);
std::string sha256_of_text(std::string_view text);

/// The file's Git blob hash, which the Hub uses to identify small files.
std::string git_blob_hash_of(const std::filesystem::path& path);

}  // namespace ortune
