#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "base/platform/process.h"
#include "base/platform/system.h"
#include "base/platform/win32.h"
#include "base/strings.h"

namespace ortune::platform {
namespace {

/// Tells the child which of the handles that it has inherited is the channel.
constexpr const char* kChannelVariable = "_ORTUNE_CHANNEL";
constexpr DWORD kPipeSize = 65536;

/// Throws the last error, unless the call that gave `result` succeeded.
template <class Result>
Result checked(Result result, std::string_view program) {
  if (!result) throw_start_error(program, windows_error());
  return result;
}

/// CreateProcessW's own search would take a program from the current folder, and would hand a
/// batch file to the shell, which reads quotes differently. So only an `.exe` is ever started.
std::wstring find_program(const std::string& program) {
  const fs::path name =
      to_path(ascii_lower(program).ends_with(".exe") ? program : program + ".exe");
  if (name.has_parent_path()) return full_path(name);
  for (const fs::path& folder : path_list("PATH")) {
    std::wstring candidate = full_path(folder / name);
    // Not is_file: the links through which Store programs such as Python start cannot be followed.
    const DWORD attributes = ::GetFileAttributesW(candidate.c_str());
    if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) == 0) {
      return candidate;
    }
  }
  throw_start_error(program, windows_error(ERROR_FILE_NOT_FOUND));
}

/// The C runtime takes backslashes literally, except for a run of them that comes before a quote.
std::string quote(std::string_view word) {
  if (!word.empty() && word.find_first_of(" \t\n\v\"") == std::string_view::npos) {
    return std::string(word);
  }
  std::string quoted = "\"";
  std::size_t run = 0;
  for (const char letter : word) {
    if (letter == '"') quoted.append(run + 1, '\\');
    run = letter == '\\' ? run + 1 : 0;
    quoted += letter;
  }
  return quoted.append(run, '\\') + '"';
}

std::wstring command_line(const std::vector<std::string>& arguments) {
  std::string line;
  for (const std::string& word : arguments) line += (line.empty() ? "" : " ") + quote(word);
  return widen(line);
}

std::wstring environment_block(std::vector<std::string> extra, HANDLE channel) {
  extra.push_back(
      fmt::format("{}={}", kChannelVariable, reinterpret_cast<std::uintptr_t>(channel)));
  std::vector<std::wstring> entries;
  for (const std::string& entry : merged_environment(extra)) entries.push_back(widen(entry));
  // Windows asks for them in order of name, whatever the case.
  std::ranges::sort(entries, [](const std::wstring& left, const std::wstring& right) {
    const auto name_size = [](const std::wstring& entry) {
      return static_cast<int>(std::min(entry.find(L'=', 1), entry.size()));
    };
    return ::CompareStringOrdinal(left.c_str(), name_size(left), right.c_str(), name_size(right),
                                  TRUE) == CSTR_LESS_THAN;
  });
  std::wstring block;
  for (const std::wstring& entry : entries) block += entry + L'\0';
  return block;
}

Handle open_for_child(const std::wstring& name, DWORD flags, std::string_view program) {
  SECURITY_ATTRIBUTES inherited{.nLength = sizeof(inherited), .bInheritHandle = TRUE};
  return checked(own(::CreateFileW(name.c_str(), GENERIC_READ | GENERIC_WRITE,
                                   FILE_SHARE_READ | FILE_SHARE_WRITE, &inherited, OPEN_EXISTING,
                                   flags, nullptr)),
                 program);
}

/// The parent's non-blocking end of a pipe. Only named pipes support overlapped I/O.
class Pipe {
 public:
  explicit Pipe(std::string_view program)
      : name_(fresh_name()),
        // There is room for one client, so if another process came first, opening ours fails.
        handle_(checked(
            own(::CreateNamedPipeW(
                name_.c_str(),
                PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
                PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, 1, kPipeSize, kPipeSize, 0, nullptr)),
            program)),
        reading_(program),
        writing_(program) {}
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  ~Pipe() {
    // The system uses the buffers until each operation has ended.
    ::CancelIoEx(handle_.get(), nullptr);
    for (Operation* operation : {&reading_, &writing_}) {
      DWORD ignored = 0;
      if (operation->pending) {
        ::GetOverlappedResult(handle_.get(), &operation->state, &ignored, TRUE);
      }
    }
  }

  [[nodiscard]] const std::wstring& name() const { return name_; }
  [[nodiscard]] bool is_open() const { return open_; }

  /// Appends one piece of what has arrived, and returns whether there was one.
  bool receive(std::string& received) {
    if (open_ && !reading_.pending) {
      reading_.buffer.resize(kPipeSize);
      open_ = reading_.begin(::ReadFile, handle_.get());
    }
    if (!open_ || !reading_.has_ended()) return false;
    DWORD length = 0;
    open_ = ::GetOverlappedResult(handle_.get(), &reading_.state, &length, FALSE);
    reading_.pending = false;
    if (open_) received.append(reading_.buffer, 0, length);
    return open_;
  }

  /// Starts to send a piece of `unsent` once the last write is done. receive() reports failures.
  void send(std::string_view& unsent) {
    if (writing_.has_ended()) writing_.pending = false;
    if (writing_.pending || unsent.empty()) return;
    writing_.buffer = unsent.substr(0, kPipeSize);
    if (writing_.begin(::WriteFile, handle_.get())) unsent.remove_prefix(writing_.buffer.size());
  }

  /// Adds the events that are set when there is more to do.
  void watch(std::vector<HANDLE>& events) const {
    for (const Operation* operation : {&reading_, &writing_}) {
      if (operation->pending) events.push_back(operation->event.get());
    }
  }

 private:
  struct Operation {
    explicit Operation(std::string_view program)
        : event(checked(own(::CreateEventW(nullptr, TRUE, FALSE, nullptr)), program)) {}

    template <class Function>
    bool begin(Function function, HANDLE pipe) {
      state = {.hEvent = event.get()};
      pending = function(pipe, buffer.data(), static_cast<DWORD>(buffer.size()), nullptr, &state) ||
                ::GetLastError() == ERROR_IO_PENDING;
      return pending;
    }

    [[nodiscard]] bool has_ended() const {
      return pending && ::WaitForSingleObject(event.get(), 0) == WAIT_OBJECT_0;
    }

    Handle event;
    OVERLAPPED state{};
    std::string buffer;
    bool pending = false;  ///< Begun, and its result not yet taken.
  };

  static std::wstring fresh_name() {
    std::random_device random;
    return widen(fmt::format(R"(\\.\pipe\ortune-{}-{:08x}{:08x})", ::GetCurrentProcessId(),
                             random(), random()));
  }

  std::wstring name_;
  Handle handle_;
  Operation reading_;
  Operation writing_;
  bool open_ = true;
};

/// Everything in this job is killed when its one handle closes, as it does when this process dies.
Handle make_job(std::string_view program) {
  Handle job = checked(own(::CreateJobObjectW(nullptr, nullptr)), program);
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  // The second flag stops a crash from opening a dialog.
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  checked(::SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits,
                                    sizeof(limits)),
          program);
  return job;
}

/// The child is in `job` from its first moment, and inherits only the handles that are named here.
Handle spawn(const Command& command, HANDLE job, const Pipe& channel, const Pipe& printed) {
  const std::string& program = command.arguments.front();
  const std::wstring path = find_program(program);
  const Handle input = open_for_child(L"NUL", 0, program);
  const Handle output = open_for_child(printed.name(), 0, program);
  const Handle their_channel = open_for_child(channel.name(), FILE_FLAG_OVERLAPPED, program);
  std::array inherited{input.get(), output.get(), their_channel.get()};

  SIZE_T size = 0;
  ::InitializeProcThreadAttributeList(nullptr, 2, 0, &size);
  std::vector<char> storage(size);
  auto* list = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(storage.data());
  checked(::InitializeProcThreadAttributeList(list, 2, 0, &size), program);
  const std::unique_ptr<_PROC_THREAD_ATTRIBUTE_LIST, decltype(&::DeleteProcThreadAttributeList)>
      attributes(list, ::DeleteProcThreadAttributeList);
  const auto set = [&](DWORD_PTR attribute, void* value, std::size_t value_size) {
    checked(::UpdateProcThreadAttribute(list, 0, attribute, value, value_size, nullptr, nullptr),
            program);
  };
  set(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, inherited.data(), sizeof(inherited));
  set(PROC_THREAD_ATTRIBUTE_JOB_LIST, &job, sizeof(job));

  STARTUPINFOEXW startup{.StartupInfo = {.cb = sizeof(startup),
                                         .dwFlags = STARTF_USESTDHANDLES,
                                         .hStdInput = input.get(),
                                         .hStdOutput = output.get(),
                                         .hStdError = output.get()},
                         .lpAttributeList = list};
  DWORD flags = EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT;
  // A hidden console shields the child from Ctrl-C, and avoids a new window for a GUI parent.
  if (command.own_group || ::GetConsoleCP() == 0) flags |= CREATE_NO_WINDOW;
  std::wstring line = command_line(command.arguments);
  std::wstring environment = environment_block(command.environment, their_channel.get());
  PROCESS_INFORMATION started{};
  checked(::CreateProcessW(path.c_str(), line.data(), nullptr, nullptr, TRUE, flags,
                           environment.data(), nullptr, &startup.StartupInfo, &started),
          program);
  ::CloseHandle(started.hThread);
  return own(started.hProcess);
}

Exit describe_exit(DWORD status) {
  constexpr DWORD kFirstFault = 0x80000000;
  if (status < kFirstFault) return {status == 0, fmt::format("it exited with status {}", status)};
  const auto fault = [&](std::string_view name) {
    return Exit{false, fmt::format("it was ended by exception 0x{:08X}{}", status, name)};
  };
  switch (status) {
    case STATUS_ACCESS_VIOLATION: return fault(" (access violation)");
    case STATUS_ILLEGAL_INSTRUCTION: return fault(" (illegal instruction)");
    case STATUS_STACK_OVERFLOW: return fault(" (stack overflow)");
    case STATUS_STACK_BUFFER_OVERRUN: return fault(" (aborted)");
    case STATUS_NO_MEMORY: return fault(" (out of memory)");
    case STATUS_DLL_NOT_FOUND: return fault(" (a library that it needs was not found)");
    case STATUS_CONTROL_C_EXIT: return fault(" (interrupted)");
    default: return fault("");
  }
}

}  // namespace

struct Process::Child {
  explicit Child(const Command& command)
      : channel(command.arguments.front()),
        printed(command.arguments.front()),
        job(make_job(command.arguments.front())),
        process(spawn(command, job.get(), channel, printed)) {}

  [[nodiscard]] bool has_exited() const {
    return ::WaitForSingleObject(process.get(), 0) != WAIT_TIMEOUT;
  }

  /// Returns once the process has exited, one of `pipes` has more to do, or the time is up.
  void wait_on(std::initializer_list<const Pipe*> pipes, DWORD milliseconds) const {
    std::vector<HANDLE> events{process.get()};
    for (const Pipe* pipe : pipes) pipe->watch(events);
    ::WaitForMultipleObjects(static_cast<DWORD>(events.size()), events.data(), FALSE, milliseconds);
  }

  bool drain(std::string& output) {
    const bool more = printed.receive(output);
    keep_tail(output);
    return more;
  }

  Pipe channel;
  Pipe printed;
  Handle job;
  Handle process;
};

Process::Process(const Command& command) : child_(std::make_unique<Child>(command)) {}

Process::~Process() {
  ::TerminateJobObject(child_->job.get(), 1);
  ::WaitForSingleObject(child_->process.get(), INFINITE);
}

bool Process::exchange(std::string_view& unsent, std::string& received, double seconds) {
  constexpr double kLongestMs = INFINITE - 1;
  for (bool waited = false;; waited = true) {
    // Check for exit before reading, so that all of the child's output is already in the pipe. The
    // pipe can outlive the child if a process from another thread inherited its end.
    const bool exited = child_->has_exited();
    child_->channel.send(unsent);
    const bool printed = child_->drain(output_);
    if (child_->channel.receive(received)) return true;
    if (exited || !child_->channel.is_open()) return false;
    if (waited || printed) return true;
    child_->wait_on({&child_->channel, &child_->printed},
                    static_cast<DWORD>(std::clamp(std::ceil(seconds * 1000), 0.0, kLongestMs)));
  }
}

const Exit& Process::wait() {
  if (exit_) return *exit_;
  while (!child_->has_exited()) {
    if (!child_->drain(output_)) child_->wait_on({&child_->printed}, INFINITE);
  }
  DWORD status = 1;
  ::GetExitCodeProcess(child_->process.get(), &status);
  ::TerminateJobObject(child_->job.get(), 1);
  while (child_->drain(output_)) {
  }
  return exit_.emplace(describe_exit(status));
}

std::optional<File> connect_to_parent() {
  const auto number = parse_integer<std::uintptr_t>(get_variable(kChannelVariable).value_or(""));
  if (!number) return std::nullopt;
  ::SetEnvironmentVariableW(widen(kChannelVariable).c_str(), nullptr);
  auto* channel = reinterpret_cast<HANDLE>(*number);
  if (::GetFileType(channel) != FILE_TYPE_PIPE) return std::nullopt;
  ::SetHandleInformation(channel, HANDLE_FLAG_INHERIT, 0);
  // Nothing has to watch the channel: the parent's job closes with its end, and kills this process.
  return to_file(own(channel), "the channel to ortune");
}

}  // namespace ortune::platform
