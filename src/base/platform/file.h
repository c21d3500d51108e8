#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace ortune::platform {

/// Throws an Error that says "cannot ACTION `PATH`", where `action` is a verb such as "read".
[[noreturn]] void throw_file_error(std::string_view action, const std::filesystem::path& path,
                                   std::error_code error);

enum class Lock { exclusive, shared };

/// An open file. Every failure is an Error that names it.
class File {
 public:
  static File open(const std::filesystem::path& path);
  /// Opens a file for appending, and creates it if necessary.
  static File append(const std::filesystem::path& path);
  static File standard_input();
  static File standard_output();

  File() = default;
  /// Takes ownership of a file descriptor; on Windows, one of the C runtime's.
  File(int handle, std::filesystem::path name);
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// Reads at least one byte and returns the count, or 0 at the end. While it waits on a pipe or a
  /// terminal, it calls `while_waiting` several times a second. That callback may throw.
  [[nodiscard]] std::size_t read(std::span<char> buffer,
                                 const std::function<void()>& while_waiting = {}) const;
  void write(std::string_view bytes) const;
  void rewind() const;
  void truncate() const;
  void sync() const;
  [[nodiscard]] std::uint64_t size() const;
  /// Locks the file until it is closed. Returns false if a conflicting lock is held.
  [[nodiscard]] bool try_lock(Lock kind = Lock::exclusive) const;

  [[nodiscard]] int handle() const { return handle_; }

 private:
  int handle_ = -1;
  std::filesystem::path name_;
};

/// A string that changes whenever the file is written, even if its modification time is reset. It
/// is empty if timestamps cannot be trusted: in a disk image, on a network share, or when the last
/// change is so recent that another write could get the same time.
std::string change_stamp(const std::filesystem::path& path);

/// An output file that replaces its target atomically in commit(), and otherwise leaves nothing
/// behind. Links are followed. A device or pipe is written directly.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  /// Writes directly to an open stream.
  explicit AtomicFile(File stream) : file_(std::move(stream)) {}
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  [[nodiscard]] const File& file() const { return file_; }
  /// Publishes the content. Do not use file() afterwards.
  void commit();

 private:
  enum class State { unnamed, named, in_place };

  std::filesystem::path target_;
  std::filesystem::path temporary_;
  File file_;
  State state_ = State::in_place;
};

/// A regular file's content, mapped read-only. Pages that are not touched take no memory.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::string_view content() const {
    return {static_cast<const char*>(address_), size_};
  }

 private:
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace ortune::platform
