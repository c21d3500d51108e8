#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "ortune/context.h"
#include "ortune/export.h"

namespace ortune {

/// A loaded ONNX Runtime. Sessions open their own; open one first to fetch it ahead of time.
/// Cheap to copy and safe to share between threads. Do not keep one past the end of `main`.
class ORTUNE_API Runtime {
 public:
  /// `spec` is `FLAVOUR[@VERSION]`, `auto`, `system`, or the path of an ONNX Runtime library (1.20
  /// or newer). Empty means the pinned runtime, else the newest CPU one. An official one that the
  /// store lacks is fetched and checked first. Its files stay in place until the process ends.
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
