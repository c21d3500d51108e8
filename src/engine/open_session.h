#pragma once

#include <memory>
#include <optional>

#include "base/files.h"
#include "engine/engine_options.h"
#include "engine/session_log.h"
#include "ort/library.h"
#include "ortune/runtime.h"
#include "store/cache_slot.h"

namespace ortune {

/// What to load, and how.
struct SessionRequest {
  const Context& context;
  const Runtime& runtime;
  const Model& model;
  const EngineOptions& options;
};

/// A session and the resources it needs. They are declared first, so they are destroyed after it.
struct OpenSession {
  ort::EnvironmentLease environment;
  std::optional<Model> model;  ///< As loaded, including any workaround for a known issue.
  std::unique_ptr<SessionLog> log;
  std::optional<CacheSlot> cache;
  std::shared_ptr<const void> sealer;  ///< On release, seals files added to `cache` since loading.
  std::unique_ptr<ScratchFolder> scratch;
  /// Keeps the model's files for a provider that may reread them.
  std::shared_ptr<const void> copy;
  std::shared_ptr<const void> operators;
  std::shared_ptr<const SharedWeights> weights;
  ort::Handle<ort::OrtSession> handle{nullptr, nullptr};
  bool in_shared_pool = false;                    ///< It uses the environment's thread pool.
  Optimization optimization = Optimization::all;  ///< The level at which it loaded.
};

/// Loads a model through the cache, or without it if the cache cannot be read or written. Throws
/// ProviderError if the providers cannot start, cannot load the model, or take none of its nodes.
/// On the CPU, a graph that the optimiser breaks is loaded at a lower level, with a warning. The
/// session keeps the weights that match the model's digest, even if their files change later.
OpenSession open_session(const Context& context, const Runtime& runtime, const Model& model,
                         const EngineOptions& options);

}  // namespace ortune
