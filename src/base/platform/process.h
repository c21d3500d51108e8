#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/platform/file.h"

namespace ortune::platform {

struct Command {
  std::vector<std::string> arguments;    ///< The first is a path, or a name to find on PATH.
  std::vector<std::string> environment;  ///< `NAME=value`, added to this process's variables.
  /// Starts it in a new process group. It then misses the terminal's Ctrl-C, and its children are
  /// killed with it. On Windows, children are always killed with it.
  bool own_group = false;
};

struct Exit {
  bool success = false;
  std::string description;  ///< For example `it was killed by signal 9 (Killed)`.
};

/// A child process, spawned and never forked, with a two-way channel to it. Its standard output
/// and error are captured, so nothing that it prints can disturb the channel. Destroying the
/// object kills the process.
class Process {
 public:
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Waits up to `seconds` for I/O, then sends what it can of `unsent` and appends to `received`.
  /// Returns false once the child has closed the channel or exited.
  bool exchange(std::string_view& unsent, std::string& received, double seconds);
  /// Waits for the process to end.
  const Exit& wait();
  /// The last few kilobytes that it printed.
  [[nodiscard]] const std::string& output() const { return output_; }

 private:
  struct Child;

  std::unique_ptr<Child> child_;
  std::string output_;
  std::optional<Exit> exit_;
};

/// Returns the child's end of the channel, or nullopt if Process did not start this process. After
/// this call, the process and its children are killed as soon as the parent's end closes.
std::optional<File> connect_to_parent();

}  // namespace ortune::platform
