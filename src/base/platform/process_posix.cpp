#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/platform/process.h"
#include "ortune/error.h"

#ifdef __APPLE__
#include <crt_externs.h>
#endif

namespace ortune::platform {
namespace {

constexpr int kChannelHandle = 3;

[[noreturn]] void fail(const std::string& program, int error) {
  throw Error(error == ENOENT ? ErrorCode::not_found : ErrorCode::io,
              fmt::format("cannot start `{}`", program), std::generic_category().message(error),
              "check that it is installed, and the limits on processes and open files");
}

struct SocketPair {
  File ours;
  File theirs;
};

SocketPair make_socket_pair(const std::string& program) {
#ifdef SOCK_CLOEXEC
  constexpr int kType = SOCK_STREAM | SOCK_CLOEXEC;
#else
  constexpr int kType = SOCK_STREAM;
#endif
  std::array<int, 2> handles{};
  if (::socketpair(AF_UNIX, kType, 0, handles.data()) != 0) fail(program, errno);
  // Both ends move above the numbers that the child's ends are about to take.
  const auto lift = [&](const File& low) {
    const int handle = ::fcntl(low.handle(), F_DUPFD_CLOEXEC, kChannelHandle + 1);
    if (handle < 0) fail(program, errno);
    return File(handle, program);
  };
  const File first(handles[0], program);
  const File second(handles[1], program);
  SocketPair pair{.ours = lift(first), .theirs = lift(second)};
  ::fcntl(pair.ours.handle(), F_SETFL, O_NONBLOCK);
  return pair;
}

std::vector<std::string> merged_environment(const std::vector<std::string>& extra) {
#ifdef __APPLE__
  char** inherited = *_NSGetEnviron();
#else
  char** inherited = environ;
#endif
  std::vector<std::string> merged = extra;
  for (; inherited != nullptr && *inherited != nullptr; ++inherited) {
    const std::string_view entry = *inherited;
    const std::string_view name = entry.substr(0, entry.find('=') + 1);
    if (std::ranges::none_of(extra, [&](const auto& own) { return own.starts_with(name); })) {
      merged.emplace_back(entry);
    }
  }
  return merged;
}

std::vector<char*> pointers(std::vector<std::string>& strings) {
  std::vector<char*> list(strings.size() + 1, nullptr);
  std::ranges::transform(strings, list.begin(), [](std::string& text) { return text.data(); });
  return list;
}

bool would_block() { return errno == EAGAIN || errno == EINTR; }

/// Appends what has arrived. Returns false once the other end has closed.
bool receive(const File& socket, std::string& received) {
  std::array<char, 65536> buffer{};
  const ssize_t length = ::recv(socket.handle(), buffer.data(), buffer.size(), 0);
  if (length > 0) received.append(buffer.data(), static_cast<std::size_t>(length));
  return length > 0 || (length < 0 && would_block());
}

}  // namespace

Process::Process(const Command& command) : own_group_(command.own_group) {
  const std::string& program = command.arguments.front();
  SocketPair channel = make_socket_pair(program);
  SocketPair printed = make_socket_pair(program);
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = merged_environment(command.environment);
  const std::vector<char*> argv = pointers(arguments);
  const std::vector<char*> envp = pointers(environment);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_adddup2(&actions, printed.theirs.handle(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, printed.theirs.handle(), STDERR_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, channel.theirs.handle(), kChannelHandle);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  if (own_group_) ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const int error =
      ::posix_spawnp(&id_, program.c_str(), &actions, &attributes, argv.data(), envp.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(program, error);

  channel_ = std::move(channel.ours);
  printed_ = std::move(printed.ours);
}

Process::~Process() {
  if (exit_) return;
  ::kill(own_group_ ? -id_ : id_, SIGKILL);
  while (::waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

bool Process::exchange(std::string_view& unsent, std::string& received, double seconds) {
  const auto events = static_cast<short>(unsent.empty() ? POLLIN : POLLIN | POLLOUT);
  std::array<pollfd, 2> watched{
      {{.fd = channel_.handle(), .events = events}, {.fd = printed_.handle(), .events = POLLIN}}};
  ::poll(watched.data(), watched.size(), static_cast<int>(std::ceil(seconds * 1000)));
  if (watched[1].revents != 0) drain_output();
  if (!unsent.empty()) {
    const ssize_t sent = ::send(channel_.handle(), unsent.data(), unsent.size(), MSG_NOSIGNAL);
    if (sent > 0) unsent.remove_prefix(static_cast<std::size_t>(sent));
  }
  return receive(channel_, received);
}

void Process::drain_output() {
  constexpr std::size_t kKept = 4096;
  if (!receive(printed_, output_)) printed_ = File();
  if (output_.size() > kKept) output_.erase(0, output_.size() - kKept);
}

const Exit& Process::wait() {
  if (exit_) return *exit_;
  siginfo_t ended{};
  const auto id = static_cast<id_t>(id_);
  while (::waitid(P_PID, id, &ended, WEXITED | WNOWAIT) < 0 && errno == EINTR) {
  }
  // Until the process is reaped its group's number cannot be reused, so this is safe.
  if (own_group_ && ended.si_pid == id_) ::kill(-id_, SIGKILL);
  ::waitpid(id_, nullptr, WNOHANG);
  drain_output();

  const int status = ended.si_status;
  if (ended.si_code == CLD_KILLED || ended.si_code == CLD_DUMPED) {
    return exit_.emplace(
        Exit{false, fmt::format("it was killed by signal {} ({})", status, ::strsignal(status))});
  }
  return exit_.emplace(Exit{status == 0, fmt::format("it exited with status {}", status)});
}

std::optional<File> connect_to_parent() {
  struct stat status{};
  if (::fstat(kChannelHandle, &status) != 0 || !S_ISSOCK(status.st_mode)) return std::nullopt;
  ::fcntl(kChannelHandle, F_SETFD, FD_CLOEXEC);
  std::thread([] {
    // Asking for POLLHUP alone wakes this thread for nothing else, so it cannot disturb timings.
    pollfd closed{.fd = kChannelHandle, .events = POLLHUP};
    while (::poll(&closed, 1, -1) <= 0) {
    }
    if (::getpgrp() == ::getpid()) ::kill(0, SIGKILL);
    ::_exit(1);
  }).detach();
  return File(::fcntl(kChannelHandle, F_DUPFD_CLOEXEC, 0), "the channel to ortune");
}

}  // namespace ortune::platform
