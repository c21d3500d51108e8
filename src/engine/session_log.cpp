#include "engine/session_log.h"

#include <fmt/format.h>

#include "base/strings.h"
#include "providers/list.h"

namespace ortune {

void SessionLog::connect(const ort::Api& api, ort::OrtSessionOptions* options, bool placement) {
  placed_.clear();
  const auto level =
      placement || everything_ ? ort::ORT_LOGGING_LEVEL_VERBOSE : ort::ORT_LOGGING_LEVEL_WARNING;
  api.check(api.SetUserLoggingFunction(options, receive, this));
  api.check(api.SetSessionLogSeverityLevel(options, static_cast<int>(level)));
}

std::vector<std::string> SessionLog::placed() const {
  const std::scoped_lock lock(mutex_);
  return placed_;
}

void SessionLog::receive(void* self, ort::OrtLoggingLevel severity, const char* /*category*/,
                         const char* /*id*/, const char* /*location*/, const char* message) {
  auto& log = *static_cast<SessionLog*>(self);
  const std::string_view text = trim(message);
  if (text.starts_with("All nodes placed on [") || text.starts_with("Node(s) placed on [")) {
    const std::size_t start = text.find('[') + 1;
    const std::scoped_lock lock(log.mutex_);
    log.placed_.push_back(provider_named(text.substr(start, text.find(']') - start)));
  }
  if (log.everything_ || severity >= ort::ORT_LOGGING_LEVEL_WARNING) {
    log.context_.log(LogLevel::debug, fmt::format("ONNX Runtime: {}", text));
  }
}

}  // namespace ortune
