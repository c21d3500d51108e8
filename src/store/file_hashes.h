#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "store/memos.h"

namespace ortune {

/// One hash of the content of all of `files`. Reading a large model takes longer than a query, so
/// `memos` keep the hash for as long as the system vouches that nothing has written to the files.
std::string hash_files(const std::vector<std::filesystem::path>& files, const Memos& memos = {});

/// For files that have changed unseen by the system, as on a failing disk.
void forget_hashes(const std::vector<std::filesystem::path>& files, const Memos& memos);

}  // namespace ortune
