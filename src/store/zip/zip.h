#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/platform/file.h"

struct archive;

namespace ortune {

/// Reads the files of a ZIP archive in order. Damage is an Error (`invalid_input`).
class ZipReader {
 public:
  explicit ZipReader(const std::filesystem::path& path);
  /// Moves to the next regular file and returns its name, in UTF-8.
  std::optional<std::string> next();
  /// Reads from the current file; 0 at its end.
  std::size_t read(std::span<char> buffer);

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  platform::File file_;
  std::shared_ptr<archive> archive_;
};

/// Writes a ZIP archive, uncompressed.
class ZipWriter {
 public:
  explicit ZipWriter(const platform::File& file);
  /// Adds a file whose content is `parts`, one after the other.
  void add(const std::string& name, std::initializer_list<std::string_view> parts);
  void finish();

 private:
  void check(bool success) const;

  const platform::File& file_;
  std::exception_ptr failure_;
  std::shared_ptr<archive> archive_;
};

}  // namespace ortune
