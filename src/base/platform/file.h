#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

namespace ortune::platform {

/// Throws the Error for a failure to `action` ("read", "write", ...) a path.
[[noreturn]] void throw_file_error(std::string_view action, const std::filesystem::path& path,
                                   std::error_code error);

enum class Lock { exclusive, shared };

/// An open file. Every failure is an Error that names it.
class File {
 public:
  static File open(const std::filesystem::path& path);
  /// Creates the file if need be; writes go to its end.
  static File append(const std::filesystem::path& path);
  static File standard_input();
  static File standard_output();

  File() = default;
  /// Takes ownership of a file descriptor; on Windows, one of the C runtime's.
  File(int handle, std::filesystem::path name);
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// Returns what is available, at least one byte, or 0 at the end. While it waits on a pipe or a
  /// terminal it calls `while_waiting`, which may throw, several times a second.
  [[nodiscard]] std::size_t read(std::span<char> buffer,
                                 const std::function<void()>& while_waiting = {}) const;
  void write(std::string_view bytes) const;
  void rewind() const;
  void truncate() const;
  void sync() const;
  [[nodiscard]] std::uint64_t size() const;
  /// Takes a lock that lasts until the file is closed, if nobody holds one that rules it out.
  [[nodiscard]] bool try_lock(Lock kind = Lock::exclusive) const;

  [[nodiscard]] int handle() const { return handle_; }

 private:
  int handle_ = -1;
  std::filesystem::path name_;
};

/// Changes with any write to the file, even one that sets its time back. Empty unless this system
/// keeps its times (not so in an image or on a share), and a write now would get a later one.
std::string change_stamp(const std::filesystem::path& path);

/// A file that takes its place, whole, on commit(), and otherwise leaves nothing behind.
/// A link is followed, and a device or pipe is written directly.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  [[nodiscard]] const File& file() const { return file_; }
  /// Ends the use of file().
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
