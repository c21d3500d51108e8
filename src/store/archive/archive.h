#pragma once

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

struct ArchiveEntry {
  std::string name;  ///< In UTF-8.
  bool is_file = false;
  std::string link;  ///< What it points to, if it is a link.
  bool hard_link = false;
};

/// Reads the entries of an archive in order. Damage is an Error (`invalid_input`).
class ArchiveReader {
 public:
  enum class Formats { zip, any };

  /// `any` adds tar, plain or compressed.
  ArchiveReader(const std::filesystem::path& path, Formats formats);
  std::optional<ArchiveEntry> next();
  /// Reads from the current file; 0 at its end.
  std::size_t read(std::span<char> buffer);

 private:
  [[noreturn]] void fail(std::string cause = {}) const;
  void check_gzip() const;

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
  /// Starts a file, whose `size` bytes then go to write().
  void begin(const std::string& name, std::uint64_t size);
  void write(std::string_view bytes);
  void finish();

 private:
  void check(bool success) const;

  const platform::File& file_;
  std::exception_ptr failure_;
  std::shared_ptr<archive> archive_;
};

}  // namespace ortune
