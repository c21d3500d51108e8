// ortune-worker does what may crash, hang or need the network, on behalf of the library.

#include <fmt/format.h>

#include <cstdio>
#include <vector>

#include "base/channel.h"
#include "base/platform/process.h"
#include "store/fetch/fetch.h"
#include "tune/job.h"
#include "tune/trial_host.h"

namespace ortune {
namespace {

class Worker {
 public:
  explicit Worker(const platform::File& parent)
      : parent_(parent), context_(relaying_options()), trial_(context_) {}

  void serve() {
    std::string received;
    std::vector<char> buffer(std::size_t{1} << 20U);
    while (const std::size_t length = parent_.read(buffer)) {
      received.append(buffer.data(), length);
      while (const auto request = take_message(received)) send(answer(*request));
    }
  }

 private:
  /// Everything else comes with each request, so the environment is not consulted again.
  [[nodiscard]] ContextOptions relaying_options() const {
    return {.log = [this](LogLevel level,
                          std::string_view text) { send({{"log", text}, {"level", level}}); },
            .progress =
                [this](const Progress& progress) {
                  send({{"label", progress.label},
                        {"unit", progress.unit},
                        {"done", progress.done},
                        {"total", progress.total},
                        {"finished", progress.finished}});
                }};
  }

  void send(const Json& message) const { parent_.write(encode_message(message)); }

  Json answer(const Json& request) {
    try {
      return {{"result", perform(request.at("operation"), request.at("arguments"))}};
    } catch (const Error& error) {
      return {{"error", to_message(error)}};
    } catch (const std::exception& error) {
      return {{"error", to_message(Error(ErrorCode::internal, "the worker process failed",
                                         error.what(), "please report this"))}};
    }
  }

  Json perform(const std::string& operation, const Json& arguments) {
    if (operation == kFetchText) return fetch_text(context_, arguments);
    if (operation == kFetchFile) return fetch_file(context_, arguments);
    if (operation == kFetchWheel) {
      fetch_wheel(context_, arguments);
      return {};
    }
    if (operation == kSurvey) return trial_.survey(arguments);
    if (operation == kStartTrial) return trial_.start(arguments);
    if (operation == kTimeTrial) return trial_.time(arguments);
    throw Error(ErrorCode::internal, "`ortune-worker` does not match the library",
                fmt::format("it has no operation `{}`", operation),
                "install both from the same release");
  }

  const platform::File& parent_;
  Context context_;
  TrialHost trial_;
};

}  // namespace
}  // namespace ortune

int main() try {
  const auto parent = ortune::platform::connect_to_parent();
  if (!parent) {
    std::fputs("ortune-worker is started by ortune, and does nothing by itself.\n", stderr);
    return 2;
  }
  ortune::Worker(*parent).serve();
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
