#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/platform/file.h"

namespace ortune::platform {

struct Command {
  std::vector<std::string> arguments;    ///< The first is a path, or a name to find on PATH.
  std::vector<std::string> environment;  ///< `NAME=value`, on top of this process's.
  /// Keeps the terminal's Ctrl-C away from it, and lets its own children be killed with it, as
  /// on Windows they always are.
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

  /// Waits up to `seconds` for traffic; sends from `unsent` and appends to `received` what it can.
  /// Returns false once the child has closed the channel, as it does by exiting.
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

/// The child's end of the channel; nothing if this process was not started by Process. From this
/// call on, the process and its children are killed as soon as the parent's end closes.
std::optional<File> connect_to_parent();

}  // namespace ortune::platform
