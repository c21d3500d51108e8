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

/// A session, after what it must not outlive.
struct OpenSession {
  ort::EnvironmentLease environment;
  std::optional<Model> model;  ///< As it was loaded, which may be with a known issue cured.
  std::unique_ptr<SessionLog> log;
  std::optional<CacheSlot> cache;
  std::shared_ptr<const void> sealer;  ///< Seals what the provider has added to `cache` since.
  std::unique_ptr<ScratchFolder> scratch;
  std::shared_ptr<const void> copy;  ///< The files of a provider that may read them again.
  std::shared_ptr<const void> operators;
  std::shared_ptr<const SharedWeights> weights;
  ort::Handle<ort::OrtSession> handle{nullptr, nullptr};
  Optimization optimization = Optimization::all;  ///< The level at which it loaded.
};

/// Loads a model through its cache. A cache that cannot be read or written only costs time. Throws
/// ProviderError if the providers cannot start, cannot take the model, or take none of its nodes.
/// On the CPU, a graph that the optimiser breaks is loaded at a lower level, with a warning. The
/// session has the weights that the model's digest stands for, whatever becomes of their files.
OpenSession open_session(const Context& context, const Runtime& runtime, const Model& model,
                         const EngineOptions& options);

}  // namespace ortune
