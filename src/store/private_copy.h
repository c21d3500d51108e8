#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/platform/file.h"
#include "ortune/context.h"

namespace ortune {

/// Copies files, given by their relative paths, from one folder to another.
void copy_files(const Context& context, const std::filesystem::path& from,
                const std::vector<std::string>& names, const std::filesystem::path& to);

/// Where the store keeps private copies.
std::filesystem::path running_folder(const Context& context);
/// Removes the private copies that killed processes have left in `parent`.
void sweep_copies(const std::filesystem::path& parent);

/// A copy of model files that only this process uses. ONNX Runtime maps weights, so overwriting the
/// originals would change its results or crash it. Mappings stay valid after the copy is deleted.
class PrivateCopy {
 public:
  /// Copies into the store, or else into the temporary folder. Returns null if both fail.
  static std::shared_ptr<const PrivateCopy> make(const Context& context,
                                                 const std::filesystem::path& from,
                                                 const std::vector<std::string>& names);

  /// Creates an empty folder in `parent`, and removes any that killed processes left there.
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
