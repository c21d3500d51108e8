#include "engine/auto_provider.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/channel.h"
#include "base/hash.h"
#include "base/platform/library.h"
#include "base/platform/system.h"
#include "base/worker_client.h"
#include "engine/cache_key.h"
#include "engine/provider_source.h"
#include "engine/runtime_access.h"
#include "hardware/devices.h"
#include "hardware/machine.h"
#include "models/model_files.h"
#include "ortune/error.h"
#include "plan/ranges.h"
#include "runtimes/lease.h"
#include "runtimes/locate.h"
#include "runtimes/plans_only.h"
#include "store/verdicts.h"

namespace ortune {
namespace {

constexpr std::array kTriedUntuned{&kCuda, &kCoreMl, &kDirectMl};

class ProviderChooser {
 public:
  ProviderChooser(const Context& context, const Model& model, const SessionOptions& options,
                  const std::function<Tensors()>& sample)
      : context_(context),
        model_(model),
        options_(options),
        sample_(sample),
        choice_{.runtime = options.runtime} {}

  AutoChoice choose() && {
    for (const ProviderSpec* spec : kTriedUntuned) {
      if (consider({.spec = spec})) break;
    }
    list_other_providers();
    std::string line = fmt::format("provider: {}", choice_.provider.spec->name);
    for (const auto& [provider, reason] : choice_.passed_over) {
      if (std::ranges::count(notable_, provider) > 0) {
        line += fmt::format("; not {}: {}", provider, reason);
      }
    }
    context_.log(notable_.empty() ? LogLevel::debug : LogLevel::info, line);
    return std::move(choice_);
  }

 private:
  bool pass_over(const ProviderSpec& provider, std::string reason) {
    choice_.passed_over.push_back({std::string(provider.name), std::move(reason)});
    return false;
  }

  /// An installed runtime that has the provider. For CoreML, the default runtime may be downloaded.
  [[nodiscard]] std::optional<Installed> runtime_with(const ProviderChoice& provider,
                                                      std::string& spec) const {
    spec = options_.runtime.empty() ? runtime_for(context_, {provider}) : options_.runtime;
    if (spec.empty() && provider.spec != &kCoreMl) return std::nullopt;
    Installed runtime = locate_runtime(context_, spec);
    if (runtime.build.version.empty()) {
      runtime = RuntimeAccess::installed(Runtime::open(context_, spec));
    }
    return find_source(context_, provider, runtime) ? std::optional(runtime) : std::nullopt;
  }

  bool consider(const ProviderChoice& provider) {
    const ProviderSpec& spec = *provider.spec;
    // A custom build may include the provider on any system.
    if (!runs_on(spec, platform::name()) && options_.runtime.empty()) {
      return pass_over(spec, "it does not exist for this system");
    }
    std::string name;
    const auto runtime = runtime_with(provider, name);
    if (!runtime) {
      Hardware hardware;
      if (spec.vendor && options_.runtime.empty()) read_devices(hardware);
      if (!spec.vendor || !has_gpu(hardware, *spec.vendor)) {
        return pass_over(spec, options_.runtime.empty() ? "no installed runtime includes it"
                                                        : "the runtime does not include it");
      }
      notable_.emplace_back(spec.name);
      return pass_over(spec, "there is a GPU, but no runtime for it; run `ortune doctor --fix`");
    }
    notable_.emplace_back(spec.name);
    if (options_.runtime.empty() && is_for_plans_only(context_, runtime->build)) {
      return pass_over(spec,
                       "`tune --install` fetched its runtime for plans only; tune this model, or "
                       "run `ortune doctor --fix`");
    }
    // A missing driver is the usual obstacle. Checking it here avoids a child process at every
    // start.
    if (const std::string driver = needs_of(spec, {}).driver;
        !driver.empty() && !platform::preload(driver).empty()) {
      return pass_over(
          spec, fmt::format("the driver (`{}`) was not found; `ortune doctor` says more", driver));
    }
    if (std::string failure = verdict(provider, *runtime); !failure.empty()) {
      return pass_over(spec, std::move(failure));
    }
    choice_.runtime = name;
    choice_.provider = provider;
    return true;
  }

  void list_other_providers() {
    const std::vector<Installed> installed = list_usable(context_);
    for (const ProviderSpec* spec : all_providers()) {
      const bool named = spec == &kCpu || is_tried_untuned(*spec);
      const auto includes_provider = [&](const Installed& each) {
        return std::ranges::count(words_of(spec->flavours), each.build.flavour) > 0;
      };
      if (named || std::ranges::none_of(installed, includes_provider)) continue;
      pass_over(*spec,
                spec->compiles
                    ? "it compiles the model, so it is chosen only by name or by `ortune tune`"
                    : "its device may be emulated in software, so it is chosen only by name or by "
                      "`ortune tune`");
    }
  }

  [[nodiscard]] std::string verdict_key(const ProviderChoice& provider,
                                        const Installed& runtime) const {
    const Machine machine = probe_machine();
    Hasher key;
    key.add(model_.digest()).add(runtime.build.id()).add(runtime.build.sha256).add(provider.text());
    key.add(device_identity(context_, {provider}))
        .add(machine.cpu)
        .add(std::to_string(machine.cores));
    key.add(dump_json(options_.ranges));
    if (const auto& head = ModelAccess::head(model_)) key.add(dump_json(*head));
    return key.hex();
  }

  /// Runs the check in the worker. A crash or a hang fails the check; other errors are thrown.
  [[nodiscard]] std::string check(const ProviderChoice& provider, const Installed& runtime) const {
    constexpr double kTimeoutSeconds = 120;
    try {
      const Json request{{"model", to_message(model_)},
                         {"runtime", runtime.info().path.string()},
                         {"provider", provider.text()},
                         {"ranges", options_.ranges},
                         {"cache", options_.cache.value_or(true)},
                         {"calls", to_message(std::vector<Tensors>{sample_()})}};
      return WorkerClient(context_).call(kFirstUseCheck, request, kTimeoutSeconds);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::crashed && error.code() != ErrorCode::timeout) throw;
      return fmt::format("its check {}: {}",
                         error.code() == ErrorCode::crashed ? "crashed" : "hung", error.cause());
    }
  }

  /// Returns why the provider must not be used, or an empty string.
  [[nodiscard]] std::string verdict(const ProviderChoice& provider,
                                    const Installed& runtime) const {
    try {
      return kept_verdict(context_, verdict_key(provider, runtime),
                          [&] { return check(provider, runtime); });
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
      // A failure to start can be fixed by the user, so it is not saved.
      if (error.code() == ErrorCode::provider) return error.cause();
      return fmt::format(
          "it could not be checked on generated inputs ({}); `ortune tune --inputs` can",
          error.cause());
    }
  }

  const Context& context_;
  const Model& model_;
  const SessionOptions& options_;
  const std::function<Tensors()>& sample_;
  AutoChoice choice_;
  std::vector<std::string> notable_;  ///< The providers that the user may expect to be used.
};

}  // namespace

bool is_tried_untuned(const ProviderSpec& provider) {
  return std::ranges::count(kTriedUntuned, &provider) > 0;
}

AutoChoice choose_provider(const Context& context, const Model& model,
                           const SessionOptions& options, const std::function<Tensors()>& sample) {
  return ProviderChooser(context, model, options, sample).choose();
}

}  // namespace ortune
