#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "models/hub_client.h"

namespace ortune {

/// `revision` if it is a commit, or else the commit in the file `ref`; empty if there is none.
std::string pinned_commit(const std::string& revision, const std::filesystem::path& ref);

/// The cause for an error about a file that is not cached while the Hub is unavailable.
std::string not_cached(const std::string& file);

/// Read-only access to one repository in the Hugging Face cache.
class HubCache {
 public:
  HubCache(const Context& context, std::string repository);

  /// Lists the cached files of a revision. A file's hash is empty if the cache does not record it.
  [[nodiscard]] std::optional<HubListing> list(const std::string& revision) const;
  [[nodiscard]] std::filesystem::path folder(const std::string& commit) const;
  /// The paths where the cache may have a copy of a file.
  [[nodiscard]] std::vector<std::string> copies(const HubListing& listing,
                                                const std::string& file) const;
  /// Whether the cache records that the repository has no such file.
  [[nodiscard]] bool rules_out(const std::string& commit, const std::string& file) const;

 private:
  /// The full file list that `snapshot_download` records; null if there is none.
  [[nodiscard]] Json tree(const std::string& commit) const;

  std::filesystem::path root_;
};

}  // namespace ortune
