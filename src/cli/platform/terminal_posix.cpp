#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <string_view>
#include <tuple>

#include "cli/platform/terminal.h"

namespace ortune::cli {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::atomic<const CancelToken*> token_to_cancel = nullptr;
std::atomic<int> received_signal = 0;
std::atomic<long> received_at_ms = 0;

void die_by(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void on_interrupt(int signal) {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  const long now_ms = (now.tv_sec * 1000) + (now.tv_nsec / 1'000'000);
  if (received_signal.exchange(signal) == 0) {
    received_at_ms = now_ms;
    token_to_cancel.load()->cancel();
    // A call into the model cannot be cut short, so stopping may take a while.
    constexpr std::string_view kNotice = "\nstopping; press Ctrl-C again to quit at once\n";
    if (signal == SIGINT && ::isatty(STDERR_FILENO) != 0) {
      std::ignore = ::write(STDERR_FILENO, kNotice.data(), kNotice.size());
    }
  } else if (now_ms - received_at_ms > 300) {
    // `timeout` and wrapper scripts deliver one interrupt twice, in quick succession.
    die_by(signal);
  }
}

}  // namespace

bool is_terminal(std::FILE* stream) { return ::isatty(::fileno(stream)) != 0; }

bool wants_colour(std::FILE* stream) {
  return is_terminal(stream) && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

int terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void cancel_on_interrupt(const CancelToken& token) {
  // Never freed: a signal may come at any time until the process is gone.
  token_to_cancel = new CancelToken(token);
  struct sigaction action{};
  action.sa_handler = on_interrupt;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

void exit_if_interrupted() {
  if (const int signal = received_signal; signal != 0) die_by(signal);
}

}  // namespace ortune::cli
