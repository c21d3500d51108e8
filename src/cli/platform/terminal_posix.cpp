#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>
#include <tuple>

#include "cli/platform/interrupts.h"
#include "cli/platform/terminal.h"

namespace ortune::cli {
namespace {

std::atomic<const CancelToken*> hangup_token = nullptr;

void die_by(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void on_interrupt(int signal) {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  const Interrupt interrupt =
      count_interrupt(signal, (now.tv_sec * 1000) + (now.tv_nsec / 1'000'000));
  if (interrupt == Interrupt::second) die_by(signal);
  if (interrupt == Interrupt::first && signal == SIGINT && ::isatty(STDERR_FILENO) != 0) {
    std::ignore = ::write(STDERR_FILENO, kStoppingNotice.data(), kStoppingNotice.size());
  }
}

}  // namespace

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) != 0; }

int terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void cancel_on_interrupt(const CancelToken& token) {
  set_interrupt_token(token);
  struct sigaction action{};
  action.sa_handler = on_interrupt;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

void cancel_on_hangup(const CancelToken& token) {
  hangup_token = new CancelToken(token);  // Never freed, as in set_interrupt_token().
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { hangup_token.load()->cancel(); };
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGHUP, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

void exit_if_interrupted() {
  if (const int signal = received_signal(); signal != 0) die_by(signal);
}

std::size_t allow_open_files(std::size_t wanted) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return wanted;
  const rlimit raised{std::min<rlim_t>(wanted, limit.rlim_max), limit.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace ortune::cli
