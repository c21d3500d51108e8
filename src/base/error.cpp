#include "ortune/error.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"
#include "ortune/text.h"

namespace ortune {
namespace {

/// Makes `text` printable and joins its lines with `separator`. A line break between backticks is
/// part of a name, so it is escaped instead.
std::string joined_lines(std::string_view text, std::string_view separator) {
  std::string joined;
  bool in_name = false;
  for (const std::string& line : split(text, '\n')) {
    const std::string_view part = in_name ? std::string_view(line) : trim(line);
    if (in_name) {
      joined += printable("\n");
    } else if (!joined.empty() && !part.empty()) {
      joined += separator;
    }
    joined += printable(part);
    if (std::ranges::count(line, '`') % 2 == 1) in_name = !in_name;
  }
  return joined;
}

}  // namespace

std::string_view to_string(ErrorCode code) noexcept {
  switch (code) {
    case ErrorCode::invalid_argument: return "invalid_argument";
    case ErrorCode::not_found: return "not_found";
    case ErrorCode::invalid_model: return "invalid_model";
    case ErrorCode::invalid_input: return "invalid_input";
    case ErrorCode::invalid_plan: return "invalid_plan";
    case ErrorCode::invalid_lock: return "invalid_lock";
    case ErrorCode::invalid_config: return "invalid_config";
    case ErrorCode::unsupported: return "unsupported";
    case ErrorCode::network: return "network";
    case ErrorCode::integrity: return "integrity";
    case ErrorCode::io: return "io";
    case ErrorCode::runtime: return "runtime";
    case ErrorCode::provider: return "provider";
    case ErrorCode::crashed: return "crashed";
    case ErrorCode::timeout: return "timeout";
    case ErrorCode::cancelled: return "cancelled";
    case ErrorCode::over_limit: return "over_limit";
    case ErrorCode::internal: return "internal";
  }
  return {};
}

struct Error::Impl {
  ErrorCode code;
  std::string message;
  std::string cause;
  std::string hint;
  std::string summary;
};

Error::Error(ErrorCode code, std::string message, std::string cause, std::string hint) {
  message = printable(message);
  cause = joined_lines(cause, " ");
  // A hint may continue with commands. Indenting them keeps a line from looking like a new message.
  hint = joined_lines(hint, "\n  ");
  std::string summary = message;
  if (!cause.empty()) summary += ": " + cause;
  if (!hint.empty()) summary += " (hint: " + hint + ")";
  impl_ = std::make_shared<const Impl>(Impl{.code = code,
                                            .message = std::move(message),
                                            .cause = std::move(cause),
                                            .hint = std::move(hint),
                                            .summary = std::move(summary)});
}

ErrorCode Error::code() const noexcept { return impl_->code; }
const std::string& Error::message() const noexcept { return impl_->message; }
const std::string& Error::cause() const noexcept { return impl_->cause; }
const std::string& Error::hint() const noexcept { return impl_->hint; }
const char* Error::what() const noexcept { return impl_->summary.c_str(); }

}  // namespace ortune
