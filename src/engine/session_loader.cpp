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

ort::Handle<ort::OrtSession> new_handle(const SessionRequest& request, const fs::path& graph,
                                        ort::OrtSessionOptions* options) {
  const ort::Library& library = *RuntimeAccess::library(request.runtime);
  const Model& model = request.model;
  const ModelFiles& own = ModelAccess::files(model);
  const ort::Api& api = library.api();
  const auto& weights = request.options.weights;
  if (weights) weights->add_to(options);
  const auto from = [&](auto plain, auto sharing, auto... source) {
    return weights ? library.create(api.ReleaseSession, sharing, library.env(), source..., options,
                                    weights->packed.get())
                   : library.create(api.ReleaseSession, plain, library.env(), source..., options);
  };
  const std::vector<std::string>& files = model.info().external_files;
  if (!graph.empty()) {
    std::list<platform::MappedFile> mapped;
    // The original files must not stay mapped, so without a private copy pass them as memory.
    if (graph == model.path() && !own.copy && (!own.brief || has_linked_weights(model))) {
      for (const std::string& file : files) {
        add_weights(api, options, file, mapped.emplace_back(graph.parent_path() / file).content());
      }
    }
    return from(api.CreateSession, api.CreateSessionWithPrepackedWeightsContainer, graph.c_str());
  }
  for (const std::string& file : files) add_weights(api, options, file, own.memory.at(file));
  return from(api.CreateSessionFromArray, api.CreateSessionFromArrayWithPrepackedWeightsContainer,
              own.graph_bytes.data(), own.graph_bytes.size());
}

[[noreturn]] void reject_graph(const SessionRequest& request, const std::string& cause) {
  const auto& [context, runtime, model, options] = request;
  const bool cpu_only = is_cpu_only(options.providers);
  const std::string message =
      fmt::format("ONNX Runtime {} cannot load `{}`", runtime.version(), model.name());
  const ProviderChoice& first = options.providers.front();
  if (const auto finding = too_new(model.info(), runtime.version())) {
    // Another provider may come with a newer runtime.
    if (!cpu_only) throw ProviderError(first, message, finding->problem, finding->remedy);
    throw Error(ErrorCode::invalid_model, message, finding->problem, finding->remedy);
  }
  if (cpu_only) {
    throw Error(ErrorCode::invalid_model, message, cause,
                "`ortune inspect` shows its opsets and operators; try another `--runtime`, or "
                "export it again");
  }
  throw ProviderError(
      first, fmt::format("the provider `{}` cannot load `{}`", first.spec->name, model.name()),
      cause,
      fmt::format("`ortune doctor --provider {}` tries it on a small model; check its options, "
                  "fix the dimensions with `--dim`, or lower `--optimization`",
                  first.spec->name),
      // ONNX Runtime has no error code for this, so its message is matched.
      contains(cause, "shape profiles") ? ProviderError::Reason::incomplete_profile
                                        : ProviderError::Reason::model_refused);
}

}  // namespace

void create_session(const SessionRequest& request, const fs::path& graph, const LoadExtras& extras,
                    OpenSession& session) {
  const auto& [context, runtime, model, wanted] = request;
  context.throw_if_cancelled();
  session.handle.reset();
  session.weights = wanted.weights;
  session.in_shared_pool = extras.in_shared_pool;
  const auto options = make_ort_options(context, runtime, wanted, extras, *session.log);
  if (model.info().opsets.contains(kKernelDomain)) {
    const int threads = intra_op_pool(wanted).threads;
    session.operators = kernels::add_operators(*RuntimeAccess::library(runtime), options.get(),
                                               threads > 0 ? threads : probe_machine().cores);
  }
  // The model's own file may have been overwritten since it was hashed.
  const bool is_original = graph == model.path();
  try {
    session.handle = new_handle(request, graph, options.get());
  } catch (const Error& error) {
    // Running out of memory is no fault of the model.
    if (is_cpu_only(wanted.providers) && error.code() == ErrorCode::io) throw;
    if (is_original) ModelAccess::confirm(model);
    if (!extras.in_shared_pool || !contains(error.cause(), "GlobalThreadPools")) {
      reject_graph(request, error.cause());
    }
    // The host program created the environment without a shared pool, so retry without it.
    LoadExtras own_pool = extras;
    own_pool.in_shared_pool = false;
    create_session(request, graph, own_pool, session);
  }
  // Skip the check for a rewritten graph in a brief run, where it has just been verified.
  const ModelFiles& own = ModelAccess::files(model);
  if (is_original && (!own.brief || own.cached.key.empty())) ModelAccess::confirm(model);
}

}  // namespace ortune
