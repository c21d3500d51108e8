#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <utility>

#include "base/platform/file.h"
#include "ortune/error.h"

namespace ortune::platform {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;

[[noreturn]] void fail(std::string_view action, const fs::path& path) {
  throw_file_error(action, path, {errno, std::generic_category()});
}

File open_file(const fs::path& path, int flags, std::string_view action, const fs::path& name) {
  const int handle = ::open(path.c_str(), flags | O_CLOEXEC, kNewFileMode);
  if (handle < 0) fail(action, name);
  return {handle, name};
}

File duplicate(int handle, std::string_view action, const char* name) {
  const int copy = ::fcntl(handle, F_DUPFD_CLOEXEC, 3);
  if (copy < 0) fail(action, name);
  return {copy, name};
}

std::string_view hint_for(std::string_view action, std::error_code error) {
  if (error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory) {
    return action == "read" ? "check the path" : "create its folder first, or choose another path";
  }
  if (error == std::errc::bad_file_descriptor) return "check the redirections of the command";
  if (error == std::errc::is_a_directory) return "name a file, not a folder";
  if (error == std::errc::no_space_on_device) return "free some space, or use another disk";
  return "check the path and its permissions; ORTUNE_HOME moves the store";
}

}  // namespace

void throw_file_error(std::string_view action, const fs::path& path, std::error_code error) {
  const bool missing = error == std::errc::no_such_file_or_directory;
  throw Error(missing ? ErrorCode::not_found : ErrorCode::io,
              fmt::format("cannot {} `{}`", action, path.string()), error.message(),
              std::string(hint_for(action, error)));
}

File File::open(const fs::path& path) {
  File file = open_file(path, O_RDONLY, "read", path);
  struct stat status{};
  if (::fstat(file.handle_, &status) == 0 && S_ISDIR(status.st_mode)) {
    throw_file_error("read", path, std::make_error_code(std::errc::is_a_directory));
  }
  return file;
}

File File::append(const fs::path& path) {
  return open_file(path, O_WRONLY | O_CREAT | O_APPEND, "write", path);
}

File File::standard_input() { return duplicate(STDIN_FILENO, "read", "standard input"); }
File File::standard_output() { return duplicate(STDOUT_FILENO, "write", "standard output"); }

File::File(int handle, fs::path name) : handle_(handle), name_(std::move(name)) {}

File::File(File&& other) noexcept
    : handle_(std::exchange(other.handle_, -1)), name_(std::move(other.name_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(handle_, other.handle_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (handle_ >= 0) ::close(handle_);
}

std::size_t File::read(std::span<char> buffer, const std::function<void()>& while_waiting) const {
  constexpr int kWaitMs = 100;
  while (true) {
    pollfd readable{.fd = handle_, .events = POLLIN};
    if (while_waiting && ::poll(&readable, 1, kWaitMs) <= 0) {
      while_waiting();
      continue;
    }
    const ssize_t length = ::read(handle_, buffer.data(), buffer.size());
    if (length >= 0) return static_cast<std::size_t>(length);
    if (errno != EINTR) fail("read", name_);
  }
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t length = ::write(handle_, bytes.data(), bytes.size());
    if (length >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(length));
    } else if (errno == EAGAIN) {
      // An inherited pipe may be non-blocking.
      pollfd writable{.fd = handle_, .events = POLLOUT};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      fail("write", name_);
    }
  }
}

void File::rewind() const {
  if (::lseek(handle_, 0, SEEK_SET) < 0) fail("write", name_);
}

void File::truncate() const {
  if (::ftruncate(handle_, 0) != 0) fail("write", name_);
}

void File::sync() const {
  if (::fsync(handle_) != 0 && errno != EINVAL) fail("write", name_);
}

std::uint64_t File::size() const {
  struct stat status{};
  if (::fstat(handle_, &status) != 0) fail("read", name_);
  return static_cast<std::uint64_t>(status.st_size);
}

bool File::try_lock() const {
  if (::flock(handle_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK && errno != EINTR) fail("lock", name_);
  return false;
}

AtomicFile::AtomicFile(const fs::path& path) {
  struct stat existing{};
  const bool exists = ::stat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    file_ = open_file(path, O_WRONLY, "write", path);
    return;
  }
  if (exists && ::access(path.c_str(), W_OK) != 0) fail("write", path);
  std::error_code error;
  target_ = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) throw_file_error("write", path, error);
  temporary_ = target_.parent_path() / fmt::format(".ortune-{:08x}.tmp", std::random_device()());

#ifdef O_TMPFILE
  // A file with no name leaves nothing behind even after SIGKILL. Naming it later needs /proc.
  if (::access("/proc/self/fd", F_OK) == 0) {
    const int handle =
        ::open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode);
    if (handle >= 0) {
      file_ = File(handle, path);
      state_ = State::unnamed;
    }
  }
#endif
  if (state_ != State::unnamed) {
    file_ = open_file(temporary_, O_WRONLY | O_CREAT | O_EXCL, "write", path);
    state_ = State::named;
  }
  if (exists) ::fchmod(file_.handle(), existing.st_mode & 0777U);
}

AtomicFile::~AtomicFile() {
  if (state_ == State::named) ::unlink(temporary_.c_str());
}

void AtomicFile::commit() {
  if (state_ == State::in_place) return;
  file_.sync();
  if (state_ == State::unnamed) {
    const std::string self = fmt::format("/proc/self/fd/{}", file_.handle());
    if (::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail("write", target_);
    }
    state_ = State::named;
  }
  if (::rename(temporary_.c_str(), target_.c_str()) != 0) fail("write", target_);
  state_ = State::in_place;
}

MappedFile::MappedFile(const fs::path& path) {
  const File file = File::open(path);
  size_ = file.size();
  if (size_ == 0) return;
  address_ = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.handle(), 0);
  if (address_ == MAP_FAILED) fail("read", path);
}

MappedFile::~MappedFile() {
  if (address_ != nullptr) ::munmap(address_, size_);
}

}  // namespace ortune::platform
