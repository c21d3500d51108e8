#include "ortune/context.h"

#include <cstdio>
#include <mutex>
#include <utility>

#include "ortune/error.h"
#include "ortune/text.h"

namespace ortune {

struct Context::Impl {
  ContextOptions options;
  std::mutex sinks;
};

Context::Context(ContextOptions options) : impl_(std::make_shared<Impl>()) {
  impl_->options = std::move(options);
}

const ContextOptions& Context::options() const noexcept { return impl_->options; }

Context Context::without_log() const {
  ContextOptions silent = options();
  silent.log = [](LogLevel, std::string_view) {};
  return Context(std::move(silent));
}

void Context::log(LogLevel level, std::string_view message) const {
  if (!impl_->options.log && level != LogLevel::warning) return;
  // Debug messages include ONNX Runtime's log, whose line breaks are kept.
  const std::string text = level == LogLevel::debug ? std::string(message) : printable(message);
  const std::scoped_lock lock(impl_->sinks);
  if (impl_->options.log) {
    impl_->options.log(level, text);
  } else {
    std::fputs(("ortune: warning: " + text + '\n').c_str(), stderr);
  }
}

void Context::report(const Progress& progress) const {
  if (!impl_->options.progress) return;
  const std::scoped_lock lock(impl_->sinks);
  impl_->options.progress(progress);
}

void Context::throw_if_cancelled() const {
  if (impl_->options.cancel.cancelled()) {
    throw Error(ErrorCode::cancelled, "stopped before the work was done", "it was interrupted",
                "run it again");
  }
}

}  // namespace ortune
