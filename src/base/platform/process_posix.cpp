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

#include "base/platform/common.h"
#include "base/platform/process.h"

#ifdef __APPLE__
#include <sys/event.h>
#endif

namespace ortune::platform {
namespace {

constexpr int kChannelHandle = 3;

#ifdef __APPLE__
// macOS has no SOCK_CLOEXEC, so the child is told to inherit only the listed descriptors.
constexpr int kSocketType = SOCK_STREAM;
constexpr short kSpawnFlags = POSIX_SPAWN_CLOEXEC_DEFAULT;
constexpr int kSendFlags = 0;
#else
constexpr int kSocketType = SOCK_STREAM | SOCK_CLOEXEC;
constexpr short kSpawnFlags = 0;
constexpr int kSendFlags = MSG_NOSIGNAL;
#endif

[[noreturn]] void fail_process(const std::string& program, int error) {
  throw_start_error(program, {error, std::generic_category()});
}

struct SocketPair {
  File ours;
  File theirs;
};

SocketPair make_socket_pair(const std::string& program) {
  std::array<int, 2> handles{};
  if (::socketpair(AF_UNIX, kSocketType, 0, handles.data()) != 0) fail_process(program, errno);
  // Move both ends above descriptors 0 to 3, which the child's ends will be duplicated to.
  const auto lift = [&](const File& low) {
    const int handle = ::fcntl(low.handle(), F_DUPFD_CLOEXEC, kChannelHandle + 1);
    if (handle < 0) fail_process(program, errno);
    return File(handle, program);
  };
  const File first(handles[0], program);
  const File second(handles[1], program);
  SocketPair pair{.ours = lift(first), .theirs = lift(second)};
  ::fcntl(pair.ours.handle(), F_SETFL, O_NONBLOCK);
#ifdef __APPLE__
  const int on = 1;
  ::setsockopt(pair.ours.handle(), SOL_SOCKET, SO_NOSIGPIPE, &on, sizeof(on));
  // The default of 8 KB would split a large message into many round trips.
  const int size = 256 * 1024;
  for (const int handle : {pair.ours.handle(), pair.theirs.handle()}) {
    for (const int buffer : {SO_SNDBUF, SO_RCVBUF}) {
      ::setsockopt(handle, SOL_SOCKET, buffer, &size, sizeof(size));
    }
  }
#endif
  return pair;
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

void drain(File& printed, std::string& output) {
  if (!receive(printed, output)) printed = File();
  keep_tail(output);
}

void wait_until_closed(int socket) {
#ifdef __APPLE__
  // On macOS, a poll for POLLHUP stops watching once any data has arrived.
  const int queue = ::kqueue();
  struct kevent event{};
  EV_SET(&event, static_cast<std::uintptr_t>(socket), EVFILT_READ, EV_ADD | EV_CLEAR, 0, 0,
         nullptr);
  if (::kevent(queue, &event, 1, nullptr, 0, nullptr) == 0) {
    while (::kevent(queue, nullptr, 0, &event, 1, nullptr) <= 0 || (event.flags & EV_EOF) == 0) {
    }
    return;
  }
#endif
  // Polling only for POLLHUP keeps this thread asleep, so it cannot disturb timings.
  pollfd closed{.fd = socket, .events = POLLHUP};
  while (::poll(&closed, 1, -1) <= 0) {
  }
}

}  // namespace

struct Process::Child {
  pid_t id = -1;
  bool own_group = false;
  File channel;
  File printed;
};

Process::Process(const Command& command) : child_(std::make_unique<Child>()) {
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
  ::posix_spawnattr_setflags(&attributes,
                             command.own_group ? kSpawnFlags | POSIX_SPAWN_SETPGROUP : kSpawnFlags);
  const int error =
      ::posix_spawnp(&child_->id, program.c_str(), &actions, &attributes, argv.data(), envp.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail_process(program, error);

  child_->own_group = command.own_group;
  child_->channel = std::move(channel.ours);
  child_->printed = std::move(printed.ours);
}

Process::~Process() {
  if (exit_) return;
  ::kill(child_->own_group ? -child_->id : child_->id, SIGKILL);
  while (::waitpid(child_->id, nullptr, 0) < 0 && errno == EINTR) {
  }
}

bool Process::exchange(std::string_view& unsent, std::string& received, double seconds) {
  const auto events = static_cast<short>(unsent.empty() ? POLLIN : POLLIN | POLLOUT);
  std::array<pollfd, 2> watched{{{.fd = child_->channel.handle(), .events = events},
                                 {.fd = child_->printed.handle(), .events = POLLIN}}};
  ::poll(watched.data(), watched.size(), static_cast<int>(std::ceil(seconds * 1000)));
  if (watched[1].revents != 0) drain(child_->printed, output_);
  if (!unsent.empty()) {
    const ssize_t sent = ::send(child_->channel.handle(), unsent.data(),
                                std::min(unsent.size(), kLargestTransfer), kSendFlags);
    if (sent > 0) unsent.remove_prefix(static_cast<std::size_t>(sent));
  }
  return receive(child_->channel, received);
}

const Exit& Process::wait() {
  if (exit_) return *exit_;
  siginfo_t ended{};
  const auto id = static_cast<id_t>(child_->id);
  while (::waitid(P_PID, id, &ended, WEXITED | WNOWAIT) < 0 && errno == EINTR) {
  }
  // Until the process is reaped its group's number cannot be reused, so this is safe.
  if (child_->own_group && ended.si_pid == child_->id) ::kill(-child_->id, SIGKILL);
  ::waitpid(child_->id, nullptr, WNOHANG);
  drain(child_->printed, output_);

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
    wait_until_closed(kChannelHandle);
    if (::getpgrp() == ::getpid()) ::kill(0, SIGKILL);
    ::_exit(1);
  }).detach();
  return File(::fcntl(kChannelHandle, F_DUPFD_CLOEXEC, 0), "the channel to ortune");
}

}  // namespace ortune::platform
