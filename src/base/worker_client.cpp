#include "base/worker_client.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/channel.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/platform/library.h"
#include "base/platform/system.h"
#include "base/strings.h"

namespace ortune {
namespace {

/// Searches only near the library, because a worker on PATH could be of another version.
fs::path find_worker() {
  const fs::path folder = platform::own_binary().parent_path();
  const char* name =
      platform::name().starts_with("windows") ? "ortune-worker.exe" : "ortune-worker";
  const fs::path installed = folder.parent_path() / "libexec" / "ortune" / name;
  for (const fs::path& candidate : {folder / name, folder / "ortune" / name, installed}) {
    if (is_file(candidate)) return candidate;
  }
  throw Error(ErrorCode::not_found, "cannot find `ortune-worker`",
              fmt::format("it is neither in `{}` nor at `{}`", folder.string(), installed.string()),
              "ship `ortune-worker` in the same folder as the ortune library");
}

Error crash_error(platform::Process& process) {
  std::string cause = process.wait().description;
  const std::string_view output = trim(process.output());
  if (!output.empty()) {
    cause += fmt::format(" after printing: {}", output.substr(output.find_last_of('\n') + 1));
  }
  return {ErrorCode::crashed, "the worker process died", cause,
          "try again; if it was killed, the machine may be short of memory"};
}

}  // namespace

WorkerClient::WorkerClient(Context context)
    : context_(std::move(context)),
      process_({.arguments = {find_worker().string()}, .own_group = true}) {}

Json WorkerClient::call(std::string_view operation, Json arguments, double timeout_seconds) {
  constexpr double kCancelCheckSeconds = 0.05;
  const Stopwatch watch;
  const std::string request = encode_message({{"operation", operation},
                                              {"arguments", std::move(arguments)},
                                              {"home", context_.options().home.string()},
                                              {"lock_file", context_.options().lock_file.string()},
                                              {"bundle", context_.options().bundle.string()},
                                              {"releases_url", context_.options().releases_url},
                                              {"offline", context_.options().offline},
                                              {"cache_limit", context_.options().cache_limit}});
  std::string_view unsent = request;
  bool alive = true;
  while (true) {
    while (auto message = take_message(received_)) {
      if (message->contains("result")) return std::move(message->at("result"));
      if (message->contains("error")) throw error_from(message->at("error"));
      relay(*message);
    }
    context_.throw_if_cancelled();
    if (!alive) throw crash_error(process_);
    const double left = timeout_seconds - watch.seconds();
    if (left <= 0) {
      throw Error(ErrorCode::timeout, "the worker process did not answer",
                  fmt::format("no answer in {:.1f} s", watch.seconds()), "allow more time");
    }
    alive = process_.exchange(unsent, received_, std::min(left, kCancelCheckSeconds));
  }
}

void WorkerClient::relay(const Json& message) const {
  if (message.contains("log")) {
    context_.log(message.at("level"), message.at("log").get<std::string>());
  } else {
    context_.report({.label = message.at("label"),
                     .unit = message.at("unit"),
                     .done = message.at("done"),
                     .total = message.at("total"),
                     .finished = message.at("finished")});
  }
}

}  // namespace ortune
