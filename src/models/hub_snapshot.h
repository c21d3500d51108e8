#pragma once

#include <filesystem>
#include <string>

#include "models/hub_client.h"

namespace ortune {

/// A Hub repository pinned to a commit, as a folder that fills as files are asked for. It is in
/// the store or, when the Hub cannot be asked, in the Hugging Face cache.
class HubSnapshot {
 public:
  HubSnapshot(const Context& context, HubClient& client, HubId id);

  [[nodiscard]] const HubListing& listing() const { return listing_; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  /// Whether it is in the Hugging Face cache, where listing() is only what happens to be there.
  [[nodiscard]] bool is_partial() const { return origin_ == Origin::hub_cache; }
  /// A place in the store for a small fact about this commit.
  [[nodiscard]] std::filesystem::path note(const std::string& name) const;

  /// Makes sure that `file`, which must be listed, is in folder().
  void fetch(const std::string& file);
  /// Makes the revision mean this commit from now on. Call it once the files have arrived, so that
  /// a repository that could not be used is looked at afresh next time.
  void pin() const;

 private:
  enum class Origin { store, hub, hub_cache };

  bool load_from_store();
  bool load_from_hub_cache();
  void load_from_hub();

  HubClient& client_;
  HubId id_;
  std::filesystem::path home_;
  std::filesystem::path hub_cache_;
  std::filesystem::path folder_;
  HubListing listing_;
  Origin origin_ = Origin::store;
};

}  // namespace ortune
