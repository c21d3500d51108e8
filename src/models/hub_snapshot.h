#pragma once

#include <filesystem>
#include <string>

#include "models/hub_cache.h"
#include "models/hub_client.h"

namespace ortune {

/// One commit of a Hub repository, as a folder whose files are downloaded on demand. The folder is
/// in the store, or in the Hugging Face cache if the Hub is unavailable.
class HubSnapshot {
 public:
  HubSnapshot(const Context& context, HubClient& client, HubId id);

  [[nodiscard]] const HubListing& listing() const { return listing_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  /// Whether it is in the Hugging Face cache, in which case listing() has only the cached files.
  [[nodiscard]] bool is_partial() const { return origin_ == Origin::hub_cache; }
  /// Whether the listing has just been downloaded from the Hub.
  [[nodiscard]] bool is_new() const { return origin_ == Origin::hub; }
  /// Whether an older release stored it. Those fetched fewer files and did not verify the source.
  [[nodiscard]] bool is_from_older_release() const;
  /// Whether this file is absent from a partial listing, but may exist in the repository.
  [[nodiscard]] bool may_exist_uncached(const std::string& file) const;

  /// Reads a small value saved with this commit; empty if there is none.
  [[nodiscard]] std::string note(const std::string& name) const;
  /// Saves such a value, unless the store is read-only.
  void save_note(const std::string& name, const std::string& text) const;

  /// Downloads or verifies `file`, which must be listed, and returns its hash_files() hash.
  std::string fetch(const std::string& file);
  void fetch_if_listed(const std::filesystem::path& file);
  /// Like fetch_if_listed(), but a snapshot from an older release may do without the file offline.
  void fetch_newer_file(const std::filesystem::path& file);
  /// Fetches a folder's sentence-transformers files, and those of the modules that they list.
  void fetch_sentence_files(const std::filesystem::path& folder);
  /// Up to `length` bytes of a file, from the Hub.
  std::string read(const std::string& file, std::uint64_t offset, std::uint64_t length);

  /// Pins the revision to this commit. Call it after the files have arrived, so that a repository
  /// that could not be used is listed again next time.
  void pin() const;

 private:
  enum class Origin { store, hub, hub_cache };

  bool load_from_store();
  bool load_from_hub_cache();
  [[nodiscard]] std::filesystem::path path_of(const std::string& name) const;
  void replace_damaged(const std::string& file);

  const Context& context_;
  HubClient& client_;
  HubId id_;
  std::filesystem::path home_;
  HubCache hub_cache_;
  std::filesystem::path folder_;
  HubListing listing_;
  Origin origin_ = Origin::store;
};

}  // namespace ortune
