#pragma once

// For the commands that take many files, and go on after a bad one.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"

namespace ortune::cli {

using FileFilter = std::function<bool(const std::filesystem::path&)>;

/// `paths` with each folder replaced by the `wanted` files in and below it, sorted, less hidden
/// ones. Any other path is kept, whether or not it exists. Throws for a folder that has no such
/// file; `kinds` is what it should have had, such as `JPEG or PNG files`.
std::vector<std::string> expand_folders(const std::vector<std::string>& paths,
                                        const FileFilter& wanted, std::string_view kinds);

/// The files of a batch that could not be processed.
class Failures {
 public:
  explicit Failures(const Invocation& call) : call_(call) {}

  /// Reports `error`, whose message names the file, on standard error. Returns the file's entry
  /// for the results of `--json`: `{"file", "error"}`. A cancellation is thrown again.
  Json add(const std::string& file, const Error& error);

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] Outcome outcome() const { return count_ == 0 ? Outcome::done : Outcome::failed; }

 private:
  const Invocation& call_;
  std::size_t count_ = 0;
};

}  // namespace ortune::cli
