#pragma once

#include <chrono>
#include <cstdio>
#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "ortune/context.h"
#include "ortune/error.h"

namespace ortune::cli {

using Json = nlohmann::ordered_json;

enum class Verbosity { quiet, normal, verbose };

/// All printing: data on standard output; notices, progress and errors on standard error.
class Console {
 public:
  explicit Console(Verbosity verbosity);

  void log(LogLevel level, std::string_view message);
  void progress(const Progress& progress);
  /// With `json`, the error is the command's one document instead.
  void report(const Error& error, bool json);

  /// Stops report() from writing to a stream that is redirected into one of the input files.
  void spare(std::FILE* stream) { (stream == stdout ? spare_output_ : spare_errors_) = true; }

  /// Throws if the write fails. On a terminal, control characters other than newline and tab are
  /// escaped.
  void print(std::string_view text);
  /// Prints one line of JSON Lines.
  void print_line(const Json& entry);
  /// Prints one document, with `schema` in front of its members.
  void print_json(const Json& members);

 private:
  [[nodiscard]] std::string styled(std::string_view text, std::string_view style) const;
  void clear_bar();

  Verbosity verbosity_;
  bool terminal_;
  bool prints_to_terminal_;
  bool colour_;
  bool spare_output_ = false;
  bool spare_errors_ = false;
  std::mutex mutex_;
  bool bar_shown_ = false;
  std::string label_;  ///< Of the step in progress.
  std::string phase_;
  std::string current_;
  std::chrono::steady_clock::time_point drawn_at_;
};

}  // namespace ortune::cli
