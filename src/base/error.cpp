#include "ortune/error.h"

#include <algorithm>
#include <utility>

#include "base/names.h"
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
  return name_at(
      code, {"invalid_argument", "not_found", "invalid_model", "invalid_input", "invalid_plan",
             "invalid_lock", "invalid_config", "unsupported", "network", "integrity", "io",
             "runtime", "provider", "crashed", "timeout", "cancelled", "over_limit", "internal"});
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
  impl_ = std::make_shared<const Impl>(
      Impl{code, std::move(message), std::move(cause), std::move(hint), std::move(summary)});
}

ErrorCode Error::code() const noexcept { return impl_->code; }
const std::string& Error::message() const noexcept { return impl_->message; }
const std::string& Error::cause() const noexcept { return impl_->cause; }
const std::string& Error::hint() const noexcept { return impl_->hint; }
const char* Error::what() const noexcept { return impl_->summary.c_str(); }

}  // namespace ortune
