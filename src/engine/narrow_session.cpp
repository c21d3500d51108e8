#include "engine/narrow_session.h"

#include <fmt/format.h>

#include <utility>

#include "hardware/machine.h"

namespace ortune {

std::unique_ptr<NarrowSession> NarrowSession::plan_for(const SessionRequest& request,
                                                       double load_seconds) {
  constexpr int kMostThreadsWithout = 4;
  constexpr std::uint64_t kMemoryInModels = 8;
  const Settings& settings = request.options.settings;
  if (settings.threads <= kMostThreadsWithout || settings.streams < settings.threads ||
      kMemoryInModels * request.model.info().bytes > usable_memory()) {
    return nullptr;
  }
  EngineOptions options = request.options;
  options.settings.lend_threads = false;
  const auto open = [context = request.context, runtime = request.runtime, model = request.model,
                     options] {
    context.log(LogLevel::debug,
                fmt::format("loading `{}` again, for when all streams are busy", model.name()));
    return open_session(context.without_log(), runtime, model, options);
  };
  return std::make_unique<NarrowSession>(open, settings.streams, load_seconds);
}

NarrowSession::NarrowSession(std::function<OpenSession()> open, int streams, double load_seconds)
    : open_(std::move(open)), streams_(streams), seconds_to_go_(10 * load_seconds * streams) {}

ort::OrtSession* NarrowSession::session_for(int at_once) try {
  if (!is_crowded(at_once)) return nullptr;
  if (seconds_to_go_ <= 0 && !tried_.exchange(true)) {
    handle_ = session_.emplace(open_()).handle.get();
  }
  return handle_;
} catch (const Error&) {
  return nullptr;  // The model's file may be gone by now. The first session gives the same answers.
}

void NarrowSession::count(int at_once, double seconds) {
  if (is_crowded(at_once) && !tried_) seconds_to_go_ -= seconds;
}

}  // namespace ortune
