#include "engine/attach.h"

#include <fmt/format.h>

#include <mutex>

#include "base/platform/library.h"
#include "engine/append.h"
#include "engine/diagnose.h"
#include "engine/engine_options.h"
#include "engine/provider_source.h"
#include "engine/runtime_access.h"
#include "ortune/error.h"
#include "runtimes/lease.h"

namespace ortune {
namespace {

[[noreturn]] void throw_cannot_start(const ProviderChoice& provider, std::string cause,
                                     std::string hint) {
  throw ProviderError(provider, start_failure(provider), std::move(cause), std::move(hint),
                      ProviderError::Reason::cannot_start);
}

[[noreturn]] void reject(const Context& context, const ProviderChoice& provider,
                         const Evidence& evidence) {
  const ProviderReport report = diagnose(Hardware::probe(context), *provider.spec, evidence);
  throw_cannot_start(provider, report.reason, report.remedy);
}

/// Allows only one runtime per process to load provider libraries. They find their runtime through
/// one global symbol, so those of a second runtime would call into the first.
void claim_provider_libraries(const Runtime& runtime, const ProviderChoice& provider) {
  static std::mutex mutex;
  static std::pair<std::filesystem::path, std::string> owner;
  const std::scoped_lock lock(mutex);
  if (owner.first.empty()) owner = {runtime.path(), runtime.id()};
  if (owner.first == runtime.path()) return;
  throw_cannot_start(
      provider,
      fmt::format(
          "this process has loaded the provider libraries of {}, so it cannot load those of {}",
          owner.second, runtime.id()),
      "use one of the two, or a process for each");
}

}  // namespace

void attach_provider(const Context& context, const Runtime& runtime,
                     ort::OrtSessionOptions* options, const ProviderChoice& provider,
                     const Supplied& supplied) {
  const ort::Library& library = *RuntimeAccess::library(runtime);
  Evidence evidence{.runtime = runtime.id()};
  const auto source = find_source(context, provider, RuntimeAccess::installed(runtime));
  if (!source) reject(context, provider, evidence);
  evidence.source = source->build;
  const Wiring wiring = wire(provider, library.api_version(), source->as_plugin, supplied);

  const Needs needs = needs_of(*provider.spec, *source);
  if (!needs.library.empty() || !needs.driver.empty()) {
    evidence.dependencies = find_dependencies(needs, library_folders(context));
  }
  // Load the driver first. Only the loader can tell whether it works, and a toolkit is slow to
  // load.
  if (std::string failure = needs.driver.empty() ? "" : platform::preload(needs.driver);
      !failure.empty()) {
    evidence.failure = std::move(failure);
    reject(context, provider, evidence);
  }
  if (source->build.kind() == RuntimeKind::plugin) hold(context, source->library.parent_path());
  if (!source->library.empty() && !source->as_plugin) claim_provider_libraries(runtime, provider);

  preload(context, evidence.dependencies.libraries);
  try {
    append_provider(library, options, provider, wiring, source->library);
  } catch (const Error& error) {
    evidence.failure = error.cause();
    reject(context, provider, evidence);
  }
}

}  // namespace ortune
