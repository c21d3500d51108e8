#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/platform/file.h"
#include "ortune/context.h"

namespace ortune {

/// Copies the files `names` from one folder to the same places in another.
void copy_files(const Context& context, const std::filesystem::path& from,
                const std::vector<std::string>& names, const std::filesystem::path& to);

/// Where the store keeps private copies.
std::filesystem::path running_folder(const Context& context);
/// Removes the private copies that killed processes have left in `parent`.
void sweep_copies(const std::filesystem::path& parent);

/// A copy of some files that no other process knows of. The runtime maps weights, so a write to
/// their file would change its answers or kill it. What is mapped stays valid when this is gone.
class PrivateCopy {
 public:
  /// In the store, or else among the system's temporary files. Null if neither can take it.
  static std::shared_ptr<const PrivateCopy> make(const Context& context,
                                                 const std::filesystem::path& from,
                                                 const std::vector<std::string>& names);

  /// An empty folder in `parent`. Those that killed processes have left there are removed.
  explicit PrivateCopy(const std::filesystem::path& parent);
  PrivateCopy(const PrivateCopy&) = delete;
  PrivateCopy& operator=(const PrivateCopy&) = delete;
  ~PrivateCopy();

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  std::filesystem::path folder_;
  platform::File lock_;
};

}  // namespace ortune
