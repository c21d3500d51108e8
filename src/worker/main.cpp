// ortune-worker does what may crash, hang or need the network, on behalf of the library.

#include <fmt/format.h>

#include <cstdio>
#include <map>
#include <vector>

#include "base/channel.h"
#include "base/platform/process.h"
#include "engine/auto_provider.h"
#include "hardware/nvml.h"
#include "measure/messages.h"
#include "ortune/memory.h"
#include "runtimes/detector_files.h"
#include "runtimes/install/detector.h"
#include "runtimes/install/install.h"
#include "store/fetch/checksum.h"
#include "store/fetch/fetch.h"
#include "tune/first_use.h"
#include "workflows/probe.h"

namespace ortune {
namespace {

using Operation = Json (*)(const Context& context, const Json& arguments);

Operation operation_named(std::string_view name) {
  using In = const Json&;
  static const std::map<std::string_view, Operation> operations{
      {kFetchText, [](const Context& context, In in) -> Json { return fetch_text(context, in); }},
      {kFetchFile, [](const Context& context, In in) -> Json { return fetch_file(context, in); }},
      {kCheckFile, [](const Context&, In in) -> Json { return is_in_place(in); }},
      {kInstallRuntime,
       [](const Context& context, In in) -> Json { return install_build(context, in); }},
      {kInstallDetector,
       [](const Context& context, In) -> Json {
         install_detector(context);
         return true;
       }},
      {kCheckHashes,
       [](const Context& context, In in) -> Json {
         const auto installed = read_installed(in.get<std::string>());
         return installed ? check_hashes(context, *installed) : std::vector<FileProblem>();
       }},
      {kHashFile, [](const Context&, In in) -> Json { return sha256_of(in.get<std::string>()); }},
      {kAskNvml, [](const Context&, In) -> Json { return ask_nvml(); }},
      {kProbe, run_probe},
      {kFirstUseCheck, check_first_use},
  };
  if (const auto found = operations.find(name); found != operations.end()) return found->second;
  throw Error(ErrorCode::internal, "`ortune-worker` does not match the library",
              fmt::format("it has no operation `{}`", name), "install both from the same release");
}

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
      const std::string name = request.at("operation");
      const Json& arguments = request.at("arguments");
      return {{"result", name == kMeasure ? serve_runner(context, arguments, instance_)
                                          : operation_named(name)(context, arguments)}};
    } catch (const Error& error) {
      return {{"error", to_message(error)}};
    } catch (const std::bad_alloc&) {
      return {{"error", to_message(out_of_memory())}};
    } catch (const std::exception& error) {
      return {{"error", to_message(Error(ErrorCode::internal, "the worker process failed",
                                         error.what(), "please report this"))}};
    }
  }

  const platform::File& parent_;
  std::unique_ptr<Instance> instance_;  ///< The model that the parent is timing, if any.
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
