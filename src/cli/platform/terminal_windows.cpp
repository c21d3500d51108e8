#include <io.h>
#include <windows.h>

#include <array>
#include <csignal>
#include <optional>

#include "cli/platform/interrupts.h"
#include "cli/platform/terminal.h"

namespace ortune::cli {
namespace {

/// Nothing unless the handle is a console. `_isatty` would take NUL for one.
std::optional<DWORD> mode_of(HANDLE handle) {
  DWORD mode = 0;
  if (!::GetConsoleMode(handle, &mode)) return std::nullopt;
  return mode;
}

/// The console belongs to the shell as well, so what is changed here is put back.
class ConsoleSettings {
 public:
  ConsoleSettings() {
    for (const Screen& screen : screens_) {
      if (!screen.mode) continue;
      ::SetConsoleMode(screen.handle,
                       *screen.mode | ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
      ::SetConsoleOutputCP(CP_UTF8);
    }
  }
  ConsoleSettings(const ConsoleSettings&) = delete;
  ConsoleSettings& operator=(const ConsoleSettings&) = delete;

  ~ConsoleSettings() {
    std::fflush(nullptr);
    restore();
  }

  void restore() const {
    for (const Screen& screen : screens_) {
      if (!screen.mode) continue;
      ::SetConsoleMode(screen.handle, *screen.mode);
      ::SetConsoleOutputCP(code_page_);
    }
  }

 private:
  struct Screen {
    HANDLE handle;
    std::optional<DWORD> mode = mode_of(handle);
  };

  std::array<Screen, 2> screens_{
      {{::GetStdHandle(STD_OUTPUT_HANDLE)}, {::GetStdHandle(STD_ERROR_HANDLE)}}};
  UINT code_page_ = ::GetConsoleOutputCP();
};

const ConsoleSettings& prepare_console() {
  static const ConsoleSettings settings;
  return settings;
}

/// Shells know an interrupted program by this status. ExitProcess would run the libraries'
/// clean-up, which can wait for ever on the threads that it has just killed.
void die_interrupted() {
  prepare_console().restore();
  ::TerminateProcess(::GetCurrentProcess(), STATUS_CONTROL_C_EXIT);
}

/// Windows calls this on a new thread.
BOOL WINAPI on_interrupt(DWORD event) {
  const bool by_key = event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
  const Interrupt interrupt =
      count_interrupt(by_key ? SIGINT : SIGTERM, static_cast<std::int64_t>(::GetTickCount64()));
  if (interrupt == Interrupt::second) die_interrupted();
  // When the console closes, the process ends once this returns, or after a few seconds.
  if (!by_key) ::Sleep(INFINITE);
  if (HANDLE errors = ::GetStdHandle(STD_ERROR_HANDLE);
      interrupt == Interrupt::first && mode_of(errors)) {
    DWORD written = 0;
    ::WriteFile(errors, kStoppingNotice.data(), static_cast<DWORD>(kStoppingNotice.size()),
                &written, nullptr);
  }
  return TRUE;
}

}  // namespace

bool is_terminal(std::FILE* stream) {
  prepare_console();
  const int descriptor = ::_fileno(stream);
  if (descriptor < 0) return false;
  const auto mode = mode_of(reinterpret_cast<HANDLE>(::_get_osfhandle(descriptor)));
  // A legacy console, which would print escape sequences as text, is written to like a file.
  return mode && (stream == stdin || (*mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0);
}

int terminal_columns() {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (!::GetConsoleScreenBufferInfo(::GetStdHandle(STD_ERROR_HANDLE), &screen)) return 80;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

void cancel_on_interrupt(const CancelToken& token) {
  set_interrupt_token(token);
  ::SetConsoleCtrlHandler(on_interrupt, TRUE);
}

void cancel_on_hangup(const CancelToken& /*token*/) {}

void exit_if_interrupted() {
  if (received_signal() != 0) die_interrupted();
}

std::size_t allow_open_files(std::size_t wanted) { return wanted; }

}  // namespace ortune::cli
