#include <fcntl.h>
#include <fmt/format.h>
#include <io.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <future>
#include <tuple>
#include <vector>

#include "base/platform/file.h"
#include "base/platform/win32.h"
#include "ortune/error.h"

namespace ortune::platform {
namespace {

/// As on POSIX, an open file can still be read, written, renamed and removed by others.
constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

[[noreturn]] void fail(std::string_view action, const fs::path& path) {
  throw_file_error(action, path, windows_error());
}

HANDLE native(int descriptor) {
  // The C runtime ends the process when it is given a bad descriptor.
  if (descriptor < 0) return INVALID_HANDLE_VALUE;
  return reinterpret_cast<HANDLE>(::_get_osfhandle(descriptor));
}

/// Null on failure, with the reason in `error`.
Handle try_open(const fs::path& path, DWORD access, DWORD disposition, std::error_code& error,
                SECURITY_ATTRIBUTES* security = nullptr) {
  const std::wstring full = full_path(path);
  Handle handle = own(::CreateFileW(full.c_str(), access, kShareAll, security, disposition,
                                    FILE_ATTRIBUTE_NORMAL, nullptr));
  if (handle) return handle;
  error = windows_error();
  const DWORD attributes = ::GetFileAttributesW(full.c_str());
  if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0) {
    error = std::make_error_code(std::errc::is_a_directory);
  }
  return nullptr;
}

File open_file(const fs::path& path, DWORD access, DWORD disposition, std::string_view action) {
  std::error_code error;
  Handle handle = try_open(path, access, disposition, error);
  if (!handle) throw_file_error(action, path, error);
  return to_file(std::move(handle), path);
}

File duplicate(DWORD stream, std::string_view action, const fs::path& name) {
  HANDLE original = ::GetStdHandle(stream);
  if (original == nullptr || original == INVALID_HANDLE_VALUE) {
    throw_file_error(action, name, windows_error(ERROR_INVALID_HANDLE));
  }
  HANDLE self = ::GetCurrentProcess();
  HANDLE copy = nullptr;
  if (!::DuplicateHandle(self, original, self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS)) {
    fail(action, name);
  }
  return to_file(own(copy), name);
}

struct Transfer {
  std::size_t length = 0;
  DWORD error = ERROR_SUCCESS;
};

/// Runs ReadFile or WriteFile to completion. The handle may be an overlapped pipe, like the channel
/// to the parent, which is overlapped so that a blocked read does not delay a write.
template <class Operation, class Byte>
Transfer transfer(Operation operation, HANDLE handle, Byte* data, std::size_t size) {
  const auto wanted = static_cast<DWORD>(std::min(size, kLargestTransfer));
  Handle event;
  if (::GetFileType(handle) == FILE_TYPE_PIPE) {
    event = own(::CreateEventW(nullptr, TRUE, FALSE, nullptr));
    if (!event) return {.error = ::GetLastError()};
  }
  OVERLAPPED overlapped{.hEvent = event.get()};
  DWORD length = 0;
  const bool done = operation(handle, data, wanted, &length, event ? &overlapped : nullptr) ||
                    (::GetLastError() == ERROR_IO_PENDING &&
                     ::GetOverlappedResult(handle, &overlapped, &length, TRUE));
  return {.length = length, .error = done ? DWORD{ERROR_SUCCESS} : ::GetLastError()};
}

constexpr std::size_t kBytesPerUnit = 3;

/// Reads the console as UTF-16, because ReadFile would use the console's code page.
Transfer read_console(HANDLE console, std::span<char> buffer) {
  constexpr wchar_t kControlZ = 0x1A;
  std::wstring units(std::min<std::size_t>(buffer.size() / kBytesPerUnit, 4096), L'\0');
  DWORD length = 0;
  if (!::ReadConsoleW(console, units.data(), static_cast<DWORD>(units.size() - 1), &length,
                      nullptr)) {
    return {.error = ::GetLastError()};
  }
  if (length == 0) return {.error = ERROR_OPERATION_ABORTED};  // By Ctrl-C.
  if (units.front() == kControlZ) return {.error = ERROR_HANDLE_EOF};
  if (DWORD more = 0; IS_HIGH_SURROGATE(units[length - 1]) &&
                      ::ReadConsoleW(console, &units[length], 1, &more, nullptr)) {
    length += more;
  }
  return {.length = narrow({units.data(), length}).copy(buffer.data(), buffer.size())};
}

Transfer read_once(HANDLE handle, std::span<char> buffer) {
  DWORD mode = 0;
  if (buffer.size() >= 2 * kBytesPerUnit && ::GetFileType(handle) == FILE_TYPE_CHAR &&
      ::GetConsoleMode(handle, &mode)) {
    return read_console(handle, buffer);
  }
  return transfer(::ReadFile, handle, buffer.data(), buffer.size());
}

/// An inherited pipe or console cannot be waited on with a time limit, so another thread reads.
Transfer read_watched(HANDLE handle, std::span<char> buffer,
                      const std::function<void()>& while_waiting) {
  auto reading = std::async(std::launch::async, read_once, handle, buffer);
  const auto ends_within = [&](int milliseconds) {
    return reading.wait_for(std::chrono::milliseconds(milliseconds)) == std::future_status::ready;
  };
  try {
    while (!ends_within(kReadWaitMs)) while_waiting();
  } catch (...) {
    // Repeated, because the read may not have begun yet.
    while (!ends_within(1)) ::CancelIoEx(handle, nullptr);
    throw;
  }
  return reading.get();
}

/// A file's access control list; empty if the file system has none.
std::vector<char> access_list_of(const fs::path& path) {
  DWORD size = 0;
  ::GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<char> list(size);
  if (!::GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, list.data(), size, &size)) {
    return {};
  }
  return list;
}

/// Unlike MoveFileExW, this replaces a file that others have open. Not every file system can.
bool rename_over_open_file(HANDLE file, const std::wstring& target) {
  // FileRenameInfoEx and its flags. Headers define them only when targeting a recent Windows 10.
  constexpr auto kRenameInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  constexpr DWORD kReplaceWithPosixSemantics = 0x1 | 0x2;
  const std::size_t name_size = target.size() * sizeof(wchar_t);
  std::vector<char> request(sizeof(FILE_RENAME_INFO) + name_size);
  auto* header = reinterpret_cast<FILE_RENAME_INFO*>(request.data());
  header->Flags = kReplaceWithPosixSemantics;
  header->FileNameLength = static_cast<DWORD>(name_size);
  std::memcpy(request.data() + offsetof(FILE_RENAME_INFO, FileName), target.data(), name_size);
  return ::SetFileInformationByHandle(file, kRenameInfoEx, header,
                                      static_cast<DWORD>(request.size()));
}

}  // namespace

File to_file(Handle handle, const fs::path& name) {
  const int descriptor =
      ::_open_osfhandle(reinterpret_cast<std::intptr_t>(handle.get()), _O_BINARY | _O_NOINHERIT);
  if (descriptor < 0) throw_file_error("open", name, {errno, std::generic_category()});
  std::ignore = handle.release();
  return {descriptor, name};
}

File File::open(const fs::path& path) {
  return open_file(path, GENERIC_READ, OPEN_EXISTING, "read");
}

File File::append(const fs::path& path) {
  // Without FILE_WRITE_DATA every write goes to the end. Locking then needs the right to read.
  constexpr DWORD kAccess = FILE_GENERIC_READ | (FILE_GENERIC_WRITE & ~DWORD{FILE_WRITE_DATA});
  return open_file(path, kAccess, OPEN_ALWAYS, "write");
}

File File::standard_input() { return duplicate(STD_INPUT_HANDLE, "read", "standard input"); }
File File::standard_output() { return duplicate(STD_OUTPUT_HANDLE, "write", "standard output"); }

File::~File() {
  if (handle_ >= 0) ::_close(handle_);
}

std::size_t File::read(std::span<char> buffer, const std::function<void()>& while_waiting) const {
  HANDLE handle = native(handle_);
  const DWORD type = ::GetFileType(handle);
  while (!buffer.empty()) {
    const auto [length, error] = while_waiting && type != FILE_TYPE_DISK
                                     ? read_watched(handle, buffer, while_waiting)
                                     : read_once(handle, buffer);
    if (length > 0) return length;
    if (error == ERROR_BROKEN_PIPE || error == ERROR_HANDLE_EOF) break;
    if (error != ERROR_SUCCESS && error != ERROR_OPERATION_ABORTED) {
      throw_file_error("read", name_, windows_error(error));
    }
    // On a pipe, a read of zero bytes is an empty write, not the end.
    if (error == ERROR_SUCCESS && type != FILE_TYPE_PIPE) break;
    if (while_waiting) while_waiting();
  }
  return 0;
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const auto [length, error] = transfer(::WriteFile, native(handle_), bytes.data(), bytes.size());
    if (error != ERROR_SUCCESS) throw_file_error("write", name_, windows_error(error));
    if (length == 0) ::Sleep(1);  // An inherited pipe may be non-blocking.
    bytes.remove_prefix(length);
  }
}

void File::rewind() const {
  // Seeking in a pipe or a console would report success and do nothing.
  DWORD mode = 0;
  if (::GetFileType(native(handle_)) == FILE_TYPE_PIPE ||
      ::GetConsoleMode(native(handle_), &mode)) {
    throw_file_error("write", name_, std::make_error_code(std::errc::invalid_seek));
  }
  if (!::SetFilePointerEx(native(handle_), {}, nullptr, FILE_BEGIN)) fail("write", name_);
}

void File::truncate() const {
  // A handle that appends has no right to shorten the file.
  const Handle writer = own(::ReOpenFile(native(handle_), GENERIC_WRITE, kShareAll, 0));
  if (!writer || !::SetEndOfFile(writer.get())) fail("write", name_);
}

void File::sync() const {
  // Flushing a pipe would wait for its reader.
  if (::GetFileType(native(handle_)) != FILE_TYPE_DISK) return;
  if (!::FlushFileBuffers(native(handle_))) fail("write", name_);
}

std::uint64_t File::size() const {
  const DWORD type = ::GetFileType(native(handle_));
  if (type == FILE_TYPE_PIPE || type == FILE_TYPE_CHAR) return 0;
  LARGE_INTEGER size{};
  if (!::GetFileSizeEx(native(handle_), &size)) fail("read", name_);
  return static_cast<std::uint64_t>(size.QuadPart);
}

bool File::try_lock(Lock kind) const {
  // Windows locks also block reads and writes, so lock a byte beyond the end of any file.
  OVERLAPPED place{};
  place.OffsetHigh = 1U << 30U;
  // A second lock replaces the first, as with flock, where Windows would stack them.
  ::UnlockFileEx(native(handle_), 0, 1, 0, &place);
  const DWORD flags =
      LOCKFILE_FAIL_IMMEDIATELY | (kind == Lock::shared ? 0 : LOCKFILE_EXCLUSIVE_LOCK);
  if (::LockFileEx(native(handle_), flags, 0, 1, 0, &place)) return true;
  if (::GetLastError() != ERROR_LOCK_VIOLATION) fail("lock", name_);
  return false;
}

AtomicFile::AtomicFile(const fs::path& path) : target_(full_path(path)) {
  std::error_code error;
  std::vector<char> access_list;
  if (Handle existing = try_open(path, GENERIC_WRITE, OPEN_EXISTING, error)) {
    if (::GetFileType(existing.get()) != FILE_TYPE_DISK) {
      file_ = to_file(std::move(existing), path);
      return;
    }
    std::wstring resolved = fetch_text([&](wchar_t* buffer, DWORD size) {
      return ::GetFinalPathNameByHandleW(existing.get(), buffer, size, 0);
    });
    // Drop the `\\?\` prefix, to keep it out of messages. full_path() restores it if needed.
    if (resolved.find(L':') == 5) resolved.erase(0, 4);
    if (!resolved.empty()) target_ = full_path(resolved);
    access_list = access_list_of(target_);
  } else if (error != std::errc::no_such_file_or_directory) {
    throw_file_error("write", path, error);
  }
  temporary_ = full_path(temporary_beside(target_));
  SECURITY_ATTRIBUTES security{
      .nLength = sizeof(security),
      .lpSecurityDescriptor = access_list.empty() ? nullptr : access_list.data()};
  Handle handle = try_open(temporary_, GENERIC_WRITE | DELETE, CREATE_NEW, error, &security);
  if (!handle) throw_file_error("write", path, error);
  try {
    file_ = to_file(std::move(handle), path);
  } catch (...) {
    ::DeleteFileW(temporary_.c_str());
    throw;
  }
  state_ = State::named;
}

AtomicFile::~AtomicFile() {
  if (state_ == State::named) ::DeleteFileW(temporary_.c_str());
}

void AtomicFile::commit() {
  if (state_ == State::in_place) return;
  file_.sync();
  // Virus scanners and indexers hold files for a moment, so this tries for about a second.
  for (DWORD pause_ms = 1;
       !rename_over_open_file(native(file_.handle()), target_.native()) &&
       !::MoveFileExW(temporary_.c_str(), target_.c_str(), MOVEFILE_REPLACE_EXISTING);
       pause_ms *= 2) {
    const DWORD error = ::GetLastError();
    const bool held = error == ERROR_SHARING_VIOLATION || error == ERROR_ACCESS_DENIED;
    if (!held || pause_ms > 512) fail("write", target_);
    ::Sleep(pause_ms);
  }
  state_ = State::in_place;
  // While it is open for writing, most other programs cannot read it.
  file_ = File();
}

std::string change_stamp(const fs::path& path) try {
  constexpr std::int64_t kSecond = 10'000'000;
  constexpr std::int64_t kCoarsestClock = 2 * kSecond;
  const File file = File::open(path);
  FILE_BASIC_INFO times{};
  BY_HANDLE_FILE_INFORMATION place{};
  FILETIME now{};
  ::GetSystemTimeAsFileTime(&now);
  DWORD volume = 0;
  // Of the file systems that can be written, only local NTFS and ReFS have the journal.
  if (::GetVolumeInformationByHandleW(native(file.handle()), nullptr, 0, nullptr, nullptr, &volume,
                                      nullptr, 0) == 0 ||
      (volume & (FILE_SUPPORTS_USN_JOURNAL | FILE_READ_ONLY_VOLUME)) != FILE_SUPPORTS_USN_JOURNAL) {
    return {};
  }
  if (::GetFileInformationByHandleEx(native(file.handle()), FileBasicInfo, &times, sizeof times) ==
          0 ||
      ::GetFileInformationByHandle(native(file.handle()), &place) == 0 ||
      times.ChangeTime.QuadPart % kSecond == 0 ||
      times.ChangeTime.QuadPart + kCoarsestClock >=
          (std::int64_t{now.dwHighDateTime} << 32) + now.dwLowDateTime) {
    return {};
  }
  return fmt::format("{} {} {} {} {}", place.dwVolumeSerialNumber, place.nFileIndexHigh,
                     place.nFileIndexLow, file.size(), times.ChangeTime.QuadPart);
} catch (const Error&) {
  return {};
}

MappedFile::MappedFile(const fs::path& path) {
  const File file = File::open(path);
  size_ = file.size();
  if (size_ == 0) return;
  const Handle mapping =
      own(::CreateFileMappingW(native(file.handle()), nullptr, PAGE_READONLY, 0, 0, nullptr));
  if (mapping) address_ = ::MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, size_);
  if (address_ == nullptr) fail("read", path);
}

MappedFile::~MappedFile() {
  if (address_ != nullptr) ::UnmapViewOfFile(address_);
}

}  // namespace ortune::platform
