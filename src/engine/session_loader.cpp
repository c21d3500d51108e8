#include "engine/session_loader.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "base/fused_operators.h"
#include "base/strings.h"
#include "engine/model_versions.h"
#include "engine/runtime_access.h"
#include "engine/shared_weights.h"
#include "hardware/machine.h"
#include "kernels/domain.h"
#include "models/model_files.h"

namespace ortune {
namespace {

/// The runtime copies `content` as it loads the model.
void add_weights(const ort::Api& api, ort::OrtSessionOptions* options, const fs::path& file,
                 std::string_view content) {
  const ort::PathChar* name = file.c_str();
  auto* data = const_cast<char*>(content.data());
  const std::size_t size = content.size();
  api.check(api.AddExternalInitializersFromFilesInMemory(options, &name, &data, &size, 1));
}

/// Whether any weights file is a link. Some releases reject links that ortune has accepted.
bool has_linked_weights(const Model& model) {
  std::error_code ignored;
  const fs::path folder = fs::canonical(model.path().parent_path(), ignored);
  return std::ranges::any_of(model.info().external_files, [&](const std::string& file) {
    return fs::canonical(folder / file, ignored) != (folder / file).lexically_normal();
  });
}

}  // namespace

SessionLoader::SessionLoader(const Context& context, const Runtime& runtime, const Model& model,
                             const EngineOptions& options, OpenSession& session)
    : context_(context),
      runtime_(runtime),
      model_(model),
      options_(options),
      session_(session),
      cpu_only_(is_cpu_only(options.providers)) {
  const ort::ThreadPool pool = intra_op_pool(options);
  session_.environment = RuntimeAccess::library(runtime)->lease(
      options.shared_pool && pool.threads > 1 ? std::optional(pool) : std::nullopt);
  session_.log = std::make_unique<SessionLog>(context, options.profile);
}

ort::Handle<ort::OrtSession> SessionLoader::create(const ort::Library& library,
                                                   const fs::path& graph,
                                                   ort::OrtSessionOptions* options) {
  const ort::Api& api = library.api();
  const auto& weights = session_.weights = options_.weights;
  if (weights) weights->add_to(options);
  const auto from = [&](auto plain, auto sharing, auto... source) {
    return weights ? library.create(api.ReleaseSession, sharing, library.env(), source..., options,
                                    weights->packed.get())
                   : library.create(api.ReleaseSession, plain, library.env(), source..., options);
  };
  const std::vector<std::string>& files = model_.info().external_files;
  if (!graph.empty()) {
    std::list<platform::MappedFile> mapped;
    // The original files must not stay mapped, so without a private copy pass them as memory.
    const ModelFiles& own = ModelAccess::files(model_);
    if (graph == model_.path() && !own.copy && (!own.brief || has_linked_weights(model_))) {
      for (const std::string& file : files) {
        add_weights(api, options, file, mapped.emplace_back(graph.parent_path() / file).content());
      }
    }
    return from(api.CreateSession, api.CreateSessionWithPrepackedWeightsContainer, graph.c_str());
  }
  for (const std::string& file : files) {
    add_weights(api, options, file, ModelAccess::files(model_).memory.at(file));
  }
  const auto& bytes = ModelAccess::files(model_).graph_bytes;
  return from(api.CreateSessionFromArray, api.CreateSessionFromArrayWithPrepackedWeightsContainer,
              bytes.data(), bytes.size());
}

void SessionLoader::load(const fs::path& graph, const LoadExtras& extras) {
  context_.throw_if_cancelled();
  const ort::Library& library = *RuntimeAccess::library(runtime_);
  session_.handle.reset();
  providers_started_ = false;
  const auto options = make_ort_options(context_, runtime_, options_, extras, *session_.log);
  providers_started_ = true;
  if (model_.info().opsets.contains(kKernelDomain)) {
    const int threads = intra_op_pool(options_).threads;
    session_.operators = kernels::add_operators(library, options.get(),
                                                threads > 0 ? threads : probe_machine().cores);
  }
  try {
    session_.handle = create(library, graph, options.get());
  } catch (const Error& error) {
    // Running out of memory is no fault of the model.
    if (cpu_only_ && error.code() == ErrorCode::io) throw;
    confirm(graph);
    // The host program created the environment without a shared pool, so retry without it.
    if (!extras.in_shared_pool || !contains(error.cause(), "GlobalThreadPools")) {
      reject(error.cause());
    }
    LoadExtras own_pool = extras;
    own_pool.in_shared_pool = false;
    load(graph, own_pool);
  }
  // Skip the check for a rewritten graph in a brief run, where it has just been verified.
  const ModelFiles& own = ModelAccess::files(model_);
  if (!own.brief || own.cached.key.empty()) confirm(graph);
}

/// Throws if the model's own file was loaded, and has been overwritten since it was hashed.
void SessionLoader::confirm(const fs::path& graph) const {
  if (graph == model_.path()) ModelAccess::confirm(model_);
}

void SessionLoader::reject(const std::string& cause) const {
  const std::string message =
      fmt::format("ONNX Runtime {} cannot load `{}`", runtime_.version(), model_.name());
  const ProviderChoice& first = options_.providers.front();
  if (const auto finding = too_new(model_.info(), runtime_.version())) {
    // Another provider may come with a newer runtime.
    if (!cpu_only_) throw ProviderError(first, message, finding->problem, finding->remedy);
    throw Error(ErrorCode::invalid_model, message, finding->problem, finding->remedy);
  }
  if (cpu_only_) {
    throw Error(ErrorCode::invalid_model, message, cause,
                "`ortune inspect` shows its opsets and operators; try another `--runtime`, or "
                "export it again");
  }
  throw ProviderError(
      first, fmt::format("the provider `{}` cannot load `{}`", first.spec->name, model_.name()),
      cause,
      fmt::format("`ortune doctor --provider {}` tries it on a small model; check its options, "
                  "fix the dimensions with `--dim`, or lower `--optimization`",
                  first.spec->name),
      // ONNX Runtime has no error code for this, so its message is matched.
      contains(cause, "shape profiles") ? ProviderError::Reason::incomplete_profile
                                        : ProviderError::Reason::model_refused);
}

}  // namespace ortune
