#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "models/hub_client.h"

namespace ortune {

/// The commit that `revision` is, or that the file `ref` holds; empty if unknown.
std::string pinned_commit(const std::string& revision, const std::filesystem::path& ref);

/// The cause of an error about a file that only the Hub could give.
std::string not_cached(const std::string& file);

/// What the Hugging Face cache has of one repository. It is never written to.
class HubCache {
 public:
  HubCache(const Context& context, std::string repository);

  /// The files that it happens to have of a revision. The hash of one is empty where the cache
  /// does not tell it.
  [[nodiscard]] std::optional<HubListing> list(const std::string& revision) const;
  [[nodiscard]] std::filesystem::path folder(const std::string& commit) const;
  /// The places where it may have a file.
  [[nodiscard]] std::vector<std::string> copies(const HubListing& listing,
                                                const std::string& file) const;
  /// Whether it has noted that the repository has no such file.
  [[nodiscard]] bool rules_out(const std::string& commit, const std::string& file) const;

 private:
  /// The whole repository's files, which `snapshot_download` notes; null if it has not.
  [[nodiscard]] Json tree(const std::string& commit) const;

  std::filesystem::path root_;
};

}  // namespace ortune
