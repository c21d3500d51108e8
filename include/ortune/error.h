#pragma once

#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/export.h"

namespace ortune {

enum class ErrorCode {
  invalid_argument,  ///< An option or argument is invalid.
  not_found,         ///< A file, repository or revision does not exist.
  invalid_model,     ///< The model or one of its side files cannot be used.
  invalid_input,     ///< The data does not fit the model, or its file is malformed.
  invalid_plan,      ///< A plan is corrupt, too new, or made for something else.
  invalid_lock,      ///< A lock file is corrupt, too new, or does not pin what is needed.
  invalid_config,    ///< An `ortune.toml` has a mistake, or does not fit the model.
  unsupported,       ///< The request is valid, but ortune does not support it.
  network,           ///< A download failed, was refused, or is forbidden by offline mode.
  integrity,         ///< A download does not match its hash.
  io,                ///< Reading or writing failed.
  runtime,           ///< ONNX Runtime could not be loaded, or reported a failure.
  provider,          ///< A requested provider cannot start, or cannot run the model.
  crashed,           ///< A child process died.
  timeout,           ///< The time allowed ran out.
  cancelled,         ///< The context's CancelToken was triggered.
  over_limit,        ///< Nothing fits a limit that the caller set, or a queue is full.
  internal,          ///< A bug in ortune.
};

/// The enumerator's name, as it appears in JSON.
ORTUNE_API std::string_view to_string(ErrorCode code) noexcept;

/// The exception that ortune throws. It says what failed, why, and what to do about it.
class ORTUNE_API Error : public std::exception {
 public:
  Error(ErrorCode code, std::string message, std::string cause = {}, std::string hint = {});

  [[nodiscard]] ErrorCode code() const noexcept;
  [[nodiscard]] const std::string& message() const noexcept;
  [[nodiscard]] const std::string& cause() const noexcept;
  [[nodiscard]] const std::string& hint() const noexcept;
  /// Message, cause and hint on one line.
  [[nodiscard]] const char* what() const noexcept override;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

/// The entry of `known` that `word` is most likely a misspelling of; empty if none is close.
ORTUNE_API std::string nearest_match(std::string_view word, const std::vector<std::string>& known);

}  // namespace ortune
