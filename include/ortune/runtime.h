#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "ortune/context.h"
#include "ortune/export.h"

namespace ortune {

/// A loaded ONNX Runtime. Sessions open one automatically; open one yourself to download it ahead
/// of time. Cheap to copy and thread-safe. Do not keep one past the end of `main`.
class ORTUNE_API Runtime {
 public:
  /// `spec` is `FLAVOUR[@VERSION]`, `auto`, `system`, or the path of an ONNX Runtime library (1.20
  /// or newer). Empty means the pinned runtime, or else the newest CPU build. A missing official
  /// build is downloaded and verified. Its files cannot be removed until this process ends.
  static Runtime open(const Context& context, std::string_view spec = {});

  /// For example `cpu@1.32.0`. A library given by its path has the flavour `custom`.
  [[nodiscard]] const std::string& id() const noexcept;
  /// The version that the library itself reports.
  [[nodiscard]] const std::string& version() const noexcept;
  [[nodiscard]] const std::filesystem::path& path() const noexcept;

 private:
  friend struct RuntimeAccess;
  struct Impl;
  explicit Runtime(std::shared_ptr<const Impl> impl);
  std::shared_ptr<const Impl> impl_;
};

}  // namespace ortune
