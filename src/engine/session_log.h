#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "ort/library.h"
#include "ortune/context.h"

namespace ortune {

/// Receives ONNX Runtime's log for one session. It must outlive the session.
class SessionLog {
 public:
  /// Forwards warnings and errors to the context, or all messages if `everything` is set.
  SessionLog(Context context, bool everything)
      : context_(std::move(context)), everything_(everything) {}

  /// `placement` turns on the verbose log, which placed() needs.
  void connect(const ort::Api& api, ort::OrtSessionOptions* options, bool placement);
  /// The providers that were given any node, by ortune's names; empty if the log did not say.
  [[nodiscard]] std::vector<std::string> placed() const;

 private:
  static void receive(void* self, ort::OrtLoggingLevel severity, const char* category,
                      const char* id, const char* location, const char* message);

  Context context_;
  bool everything_;
  mutable std::mutex mutex_;
  std::vector<std::string> placed_;
};

}  // namespace ortune
