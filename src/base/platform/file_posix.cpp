#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/mount.h>
#else
#include <linux/magic.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#endif

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>

#include "base/platform/common.h"
#include "base/platform/file.h"

namespace ortune::platform {
namespace {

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

bool becomes_readable(int handle) {
  pollfd readable{.fd = handle, .events = POLLIN};
  const bool answered = ::poll(&readable, 1, kReadWaitMs) > 0;
#ifdef __APPLE__
  // On macOS, poll refuses terminals and some other devices, but select accepts them.
  if ((readable.revents & POLLNVAL) != 0 && handle >= 0 && handle < FD_SETSIZE) {
    fd_set handles{};
    FD_SET(handle, &handles);
    timeval limit{.tv_usec = kReadWaitMs * 1000};
    const int ready = ::select(handle + 1, &handles, nullptr, nullptr, &limit);
    return ready > 0 || (ready < 0 && errno != EINTR);
  }
#endif
  return answered;
}

/// Whether the file is on a local, writable file system, where only the kernel sets ctime.
bool has_reliable_ctime(const fs::path& path) {
  struct statfs volume{};
  if (::statfs(path.c_str(), &volume) != 0) return false;
#ifdef __APPLE__
  return (volume.f_flags & MNT_RDONLY) == 0 && std::string_view(volume.f_fstypename) == "apfs";
#else
  constexpr auto kKinds = std::to_array<std::uint32_t>(
      {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC});
  return (volume.f_flags & ST_RDONLY) == 0 &&
         std::ranges::count(kKinds, static_cast<std::uint32_t>(volume.f_type)) > 0;
#endif
}

timespec time_of_change(const struct stat& status) {
#ifdef __APPLE__
  return status.st_ctimespec;
#else
  return status.st_ctim;
#endif
}

}  // namespace

std::string to_text(const fs::path& path) { return path.string(); }
fs::path to_path(std::string_view text) { return text; }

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

File::~File() {
  if (handle_ >= 0) ::close(handle_);
}

std::size_t File::read(std::span<char> buffer, const std::function<void()>& while_waiting) const {
  while (true) {
    if (while_waiting && !becomes_readable(handle_)) {
      while_waiting();
      continue;
    }
    const ssize_t length =
        ::read(handle_, buffer.data(), std::min(buffer.size(), kLargestTransfer));
    if (length >= 0) return static_cast<std::size_t>(length);
    if (errno != EINTR) fail("read", name_);
  }
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t length = ::write(handle_, bytes.data(), std::min(bytes.size(), kLargestTransfer));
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
#ifdef F_BARRIERFSYNC
  // After macOS's fsync, the drive may still store a later rename before the content.
  if (::fcntl(handle_, F_BARRIERFSYNC) == 0) return;
#endif
  if (::fsync(handle_) != 0 && errno != EINVAL && errno != ENOTSUP) fail("write", name_);
}

std::uint64_t File::size() const {
  struct stat status{};
  if (::fstat(handle_, &status) != 0) fail("read", name_);
  return static_cast<std::uint64_t>(status.st_size);
}

bool File::try_lock(Lock kind) const {
  if (::flock(handle_, (kind == Lock::shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK && errno != EINTR) fail("lock", name_);
  return false;
}

std::string change_stamp(const fs::path& path) {
  constexpr std::time_t kCoarsestClock = 2;
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !has_reliable_ctime(path)) return {};
  const timespec changed = time_of_change(status);
  // A time in whole seconds suggests a file that a disk image tool wrote.
  if (changed.tv_nsec == 0 || changed.tv_sec + kCoarsestClock >= std::time(nullptr)) return {};
  return fmt::format("{} {} {} {} {}", status.st_dev, status.st_ino, status.st_size, changed.tv_sec,
                     changed.tv_nsec);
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
  temporary_ = temporary_beside(target_);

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
