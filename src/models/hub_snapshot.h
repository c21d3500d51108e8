#pragma once

#include <filesystem>
#include <string>

#include "models/hub_cache.h"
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
  /// Whether the Hub has just been asked for it.
  [[nodiscard]] bool is_new() const { return origin_ == Origin::hub; }
  /// Whether it was stored by a release that fetched fewer files, and checked no source's weights.
  [[nodiscard]] bool is_older() const;
  /// Whether the repository may have this file though listing() does not.
  [[nodiscard]] bool may_hide(const std::string& file) const;

  /// A small fact about this commit; empty if there is none.
  [[nodiscard]] std::string note(const std::string& name) const;
  /// Does nothing in a store that cannot be written.
  void keep_note(const std::string& name, const std::string& text) const;

  /// Makes sure that `file`, which must be listed, is in folder() with the content that the Hub
  /// lists. Returns its hash_files().
  std::string fetch(const std::string& file);
  void fetch_if_listed(const std::filesystem::path& file);
  /// The same for a file that an older snapshot has run without, and may go on doing so offline.
  void fetch_addition(const std::filesystem::path& file);
  /// Those of sentence-transformers in one folder, and those of the modules that they list.
  void fetch_sentence_files(const std::filesystem::path& folder);
  /// Up to `length` bytes of a file, from the Hub.
  std::string read(const std::string& file, std::uint64_t offset, std::uint64_t length);

  /// Makes the revision mean this commit from now on. Call it once the files have arrived, so that
  /// a repository that could not be used is looked at afresh next time.
  void pin() const;

 private:
  enum class Origin { store, hub, hub_cache };

  bool load_from_store();
  bool load_from_hub_cache();
  void load_from_hub();
  [[nodiscard]] std::filesystem::path place(const std::string& name) const;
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
