// ortune-worker does what may crash, hang or need the network, on behalf of the library.

#include <fmt/format.h>

#include <cstdio>
#include <vector>

#include "base/channel.h"
#include "base/platform/process.h"
#include "engine/auto_provider.h"
#include "hardware/nvml.h"
#include "ortune/memory.h"
#include "runtimes/install/install.h"
#include "store/fetch/checksum.h"
#include "store/fetch/fetch.h"
#include "tune/first_use.h"
#include "tune/job.h"
#include "tune/precision/lab_host.h"
#include "tune/trial_host.h"
#include "workflows/bench/bench_host.h"
#include "workflows/explain_host.h"
#include "workflows/probe.h"

namespace ortune {
namespace {

class Worker {
 public:
  explicit Worker(const platform::File& parent) : parent_(parent) {}

  void serve() {
    std::string received;
    std::vector<char> buffer(std::size_t{1} << 20U);
    while (const std::size_t length = parent_.read(buffer)) {
      received.append(buffer.data(), length);
      while (const auto request = take_message(received)) send(answer(*request));
    }
  }

 private:
  /// The parent's options, whatever the environment says.
  [[nodiscard]] ContextOptions relaying_options(const Json& request) const {
    return {.home = request.at("home").get<std::string>(),
            .offline = request.at("offline"),
            .cache_limit = request.at("cache_limit"),
            .lock_file = request.at("lock_file").get<std::string>(),
            .releases_url = request.at("releases_url"),
            .log = [this](LogLevel level,
                          std::string_view text) { send({{"log", text}, {"level", level}}); },
            .progress =
                [this](const Progress& progress) {
                  send({{"label", progress.label},
                        {"unit", progress.unit},
                        {"done", progress.done},
                        {"total", progress.total},
                        {"finished", progress.finished}});
                },
            .bundle = request.at("bundle").get<std::string>()};
  }

  void send(const Json& message) const { parent_.write(encode_message(message)); }

  Json answer(const Json& request) {
    try {
      const Context context(relaying_options(request));
      return {{"result", perform(context, request.at("operation"), request.at("arguments"))}};
    } catch (const Error& error) {
      return {{"error", to_message(error)}};
    } catch (const std::bad_alloc&) {
      return {{"error", to_message(out_of_memory())}};
    } catch (const std::exception& error) {
      return {{"error", to_message(Error(ErrorCode::internal, "the worker process failed",
                                         error.what(), "please report this"))}};
    }
  }

  Json perform(const Context& context, const std::string& operation, const Json& arguments) {
    if (operation == kFetchText) return fetch_text(context, arguments);
    if (operation == kFetchFile) return fetch_file(context, arguments);
    if (operation == kCheckFile) return is_in_place(arguments);
    if (operation == kInstallRuntime) return install_build(context, arguments);
    if (operation == kCheckHashes) {
      const auto installed = read_installed(arguments.get<std::string>());
      return installed ? check_hashes(context, *installed) : std::vector<FileProblem>();
    }
    if (operation == kHashFile) return sha256_of(arguments.get<std::string>());
    if (operation == kProbe) return run_probe(context, arguments);
    if (operation == kAskNvml) return ask_nvml();
    if (operation == kFirstUseCheck) return check_first_use(context, arguments);
    if (operation == kExplain) return run_explain(context, arguments);
    if (operation == kSurvey) return TrialHost::survey(context, arguments);
    if (operation == kStartTrial) return trial_.start(context, arguments);
    if (operation == kTimeTrial) return trial_.time(arguments);
    if (operation == kLoadTrial) return trial_.load(arguments);
    if (operation == kStartBench) return bench_.start(context, arguments);
    if (operation == kRunBench) return bench_.run(arguments);
    if (operation == kCalibrate) return calibrate_rewrite(context, arguments);
    if (operation == kMeasureLayers) return measure_layers(context, arguments);
    if (operation == kTraceNonFinite) return trace_non_finite(context, arguments);
    if (operation == kMakeSamples) return sample_recipe(context, arguments);
    throw Error(ErrorCode::internal, "`ortune-worker` does not match the library",
                fmt::format("it has no operation `{}`", operation),
                "install both from the same release");
  }

  const platform::File& parent_;

  TrialHost trial_;
  BenchHost bench_;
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
