#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "store/memos.h"

namespace ortune {

/// One hash of the content of all `files`. Reading a large model takes longer than running it, so
/// the hash is kept in `memos` for as long as the files' change stamps stay the same.
std::string hash_files(const std::vector<std::filesystem::path>& files, const Memos& memos = {});

/// Drops the kept hashes, for files that changed without a new stamp, as on a failing disk.
void forget_hashes(const std::vector<std::filesystem::path>& files, const Memos& memos);

}  // namespace ortune
