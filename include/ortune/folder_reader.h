#pragma once

// This is part of `ortune::io`.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "ortune/context.h"
#include "ortune/export.h"

namespace ortune {

struct SourceFile {
  std::filesystem::path path;  ///< It starts with the folder, as that was given.
  std::string text;            ///< In UTF-8, with LF at its line ends.
};

/// A folder that is left out counts as one.
struct FolderCounts {
  std::size_t read = 0;
  std::size_t ignored = 0;  ///< By a .gitignore.
  std::size_t hidden = 0;   ///< Also links, which could lead anywhere, and devices.
  std::size_t binary = 0;
  std::size_t blank = 0;
  std::size_t failed = 0;  ///< Not UTF-8, over 16 MB, or not readable. Each is logged.
};

/// Reads the text files in and below a folder one by one, sorted by name within each folder. It
/// follows every .gitignore from the repository's root down, and .git/info/exclude. Its memory does
/// not grow with the number of files, beyond the names in one folder.
class ORTUNE_API FolderReader {
 public:
  using Filter = std::function<bool(const std::filesystem::path& file)>;

  /// Files that `wanted` refuses are left out, and not counted.
  FolderReader(const Context& context, const std::filesystem::path& folder, Filter wanted = {});

  std::optional<SourceFile> next();
  [[nodiscard]] const FolderCounts& counts() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

/// Reads one file as FolderReader does. Nothing if it is binary. Throws if it has any other fault.
ORTUNE_API std::optional<std::string> read_source(const std::filesystem::path& path);

}  // namespace ortune
