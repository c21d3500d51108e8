#include "engine/session_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/cache_key.h"
#include "engine/runtime_access.h"
#include "engine/session_loader.h"
#include "graph/document.h"
#include "models/model_files.h"
#include "store/cache_seal.h"
#include "store/private_copy.h"
#include "store/store.h"

namespace ortune {
namespace {

// Names in a cache entry. kDerived holds the optimised or compiled graph. It is written under a
// lock, and is valid once sealed. kUnusable in it marks a graph that saves but does not load.
constexpr const char* kDerived = "graph";
constexpr const char* kUnusable = "unusable";
constexpr const char* kCompiling = "compiling";  // Never created; only its lock file is.

/// Optimising a smaller graph takes no longer than looking it up.
constexpr std::uint64_t kWorthCaching = 4'000'000;

/// Extends the folder's seal on release. A provider keeps writing to its cache after loading, for
/// example when it builds an engine for a new shape.
std::shared_ptr<const void> sealer_of(const fs::path& folder) {
  return {nullptr, [folder](const void*) {
            try {
              if (const auto lock = try_lock_path(folder / kCompiling)) extend_seal(folder);
            } catch (const Error&) {
              return;  // The seal is stale, so the next load compiles again.
            }
          }};
}

/// Whether ONNX Runtime refused the files that it was given. No other failure is the cache's fault.
bool is_refusal(const Error& error) {
  const auto* failure = dynamic_cast<const ProviderError*>(&error);
  return failure != nullptr ? failure->reason() != ProviderError::Reason::cannot_start
                            : error.code() == ErrorCode::invalid_model;
}

class CachedLoad : SessionRequest {
 public:
  explicit CachedLoad(const SessionRequest& request) : SessionRequest(request) {
    const ort::ThreadPool pool = intra_op_pool(options);
    session_.environment = RuntimeAccess::library(runtime)->lease(
        options.shared_pool && pool.threads > 1 ? std::optional(pool) : std::nullopt);
    session_.log = std::make_unique<SessionLog>(context, options.profile);
    extras_.in_shared_pool = session_.environment.has_pool;
    if (options.profile) extras_.profile_prefix = scratch() / "profile";
  }

  OpenSession open() && {
    if (!model.path().empty()) std::ignore = model.digest();  // Hash before loading.
    // A model from memory may be confidential, so it is never written to disk.
    if (options.cache && !model.path().empty() && !context.options().home.empty() &&
        has_anything_to_cache()) {
      session_.cache = CacheSlot::open(context, cache_key(context, runtime, model, options),
                                       {.model = model.name(),
                                        .runtime = runtime.id(),
                                        .providers = texts_of(options.providers)});
    }
    if (session_.cache) {
      load_cached(*session_.cache);
    } else {
      load_original();
    }
    if (copied_ && compiles()) session_.copy = ModelAccess::files(*copied_).copy;
    session_.optimization = options.settings.optimization;
    return std::move(session_);
  }

 private:
  template <class Holds>
  [[nodiscard]] bool any(Holds holds) const {
    return std::ranges::any_of(options.providers, holds);
  }

  const fs::path& scratch() {
    if (!session_.scratch) session_.scratch = std::make_unique<ScratchFolder>();
    return session_.scratch->path();
  }

  /// Whether to cache the optimised graph. A rewritten graph leaves too little to optimise.
  [[nodiscard]] bool saves_optimised() const {
    return cpu_only_ && ModelAccess::files(model).cached.key.empty() && !options.profile &&
           options.settings.optimization != Optimization::none &&
           model.info().bytes >= kWorthCaching &&
           model.info().bytes < context.options().cache_limit / 2;
  }

  [[nodiscard]] bool saves_context() const {
    return any([](const auto& each) { return each.spec->ep_context; });
  }

  [[nodiscard]] bool compiles() const {
    return any([](const auto& each) { return each.spec->compiles; });
  }

  [[nodiscard]] bool has_anything_to_cache() const {
    return context.options().cache_limit > 0 &&
           (saves_optimised() || saves_context() ||
            any([](const auto& each) { return each.has(Role::cache_folder); }));
  }

  /// The graph file to load. Weights stay mapped, so it is in a place that nothing will overwrite.
  fs::path graph_to_load() {
    const GraphInfo& info = model.info();
    const bool is_private = ModelAccess::files(model).copy != nullptr;
    if (model.path().empty() || (info.external_files.empty() && !is_private)) return model.path();
    // Providers key their caches on the model's path, so the path must be the same on every load.
    const fs::path& entry = extras_.cache_folder;
    const bool in_entry = !entry.empty() && !cpu_only_ && !saves_context();
    if (any([](const auto& each) { return !each.spec->reads_external_weights; }) &&
        info.bytes < kLargestSingleFile) {
      fs::path single = (in_entry ? entry : scratch()) / "single.onnx";
      if (!is_file(single)) {
        Document::load(model.path()).save(single);
        ModelAccess::confirm(model);
      }
      return single;
    }
    if (in_entry) {
      fs::path graph = entry / kSourceCopy / model.path().filename();
      if (is_file(graph)) return graph;
      if (try_or_log(context, [&] {
            copy_files(context, model.path().parent_path(), ModelAccess::graph_files(model),
                       graph.parent_path());
          })) {
        ModelAccess::confirm(model);
        return graph;
      }
      discard(graph.parent_path());
    }
    if (!copied_) copied_ = ModelAccess::private_copy(context, model);
    return copied_->path();
  }

  void load_original() { create_session(*this, graph_to_load(), extras_, session_); }

  void load_cached(const CacheSlot& cache) {
    extras_.cache_folder = cache.folder();
    const bool warm = cache.is_warm();
    if (saves_optimised() || saves_context()) {
      load_derived(cache.folder() / kDerived);
    } else {
      load_compiled(cache);
    }
    if (!warm || !cpu_only_) prune_cache(context, context.options().cache_limit);
  }

  /// Tries to load, and returns the cause of a failure. Rethrows errors unrelated to the cache.
  std::optional<std::string> try_load(const fs::path& graph, const LoadExtras& extras) {
    try {
      create_session(*this, graph, extras, session_);
      return std::nullopt;
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
      context.log(LogLevel::debug,
                  fmt::format("loading through the cache failed: {}", error.cause()));
      return error.cause();
    }
  }

  /// Loads with the provider's own cache. If that fails but an empty one works, it is cleared.
  void load_compiled(const CacheSlot& cache) {
    const auto lock = lock_path(context, cache.folder() / kCompiling, model.name());
    if (!is_intact(cache.folder())) {
      cache.empty();
      load_original();
      try_or_log(context, [&] { seal(cache.folder()); });
    } else if (try_load(graph_to_load(), extras_)) {
      extras_.cache_folder = scratch();
      load_original();
      cache.empty();
    } else {
      try_or_log(context, [&] { extend_seal(cache.folder()); });
    }
    session_.sealer = sealer_of(cache.folder());
  }

  /// Loads the optimised or compiled form of the graph, or makes it.
  void load_derived(const fs::path& folder) {
    const fs::path graph = folder / "model.onnx";
    LoadExtras extras = extras_;
    std::shared_ptr<const PrivateCopy> copy;
    if (cpu_only_ && !ModelAccess::files(model).brief && is_file(folder / kSeal)) {
      std::vector<std::string> names;
      for (const fs::path& file : list_folder(folder)) names.push_back(file.filename().string());
      copy = PrivateCopy::make(context, folder, names);
      if (!copy) {
        load_original();
        return;
      }
    }
    if (const fs::path& kept = copy ? copy->folder() : folder; is_intact(kept)) {
      extras.already_optimised = cpu_only_;
      const auto failure = try_load(kept / graph.filename(), extras);
      if (!failure) return;
      load_original();
      // Some graphs save but do not load again. Mark them, so they are not saved at every start.
      try_or_log(context, [&] {
        const bool intact = is_intact(folder);
        discard(folder);
        if (!intact || !cpu_only_) return;
        make_folder(folder);
        write_file(folder / kUnusable, *failure);
      });
      return;
    }
    std::optional<platform::File> lock;
    const bool writable = try_or_log(context, [&] {
      lock = try_lock_path(folder);
      if (is_intact(folder) || is_file(folder / kUnusable)) lock.reset();
      if (!lock) return;
      discard(folder);
      make_folder(folder);
    });
    (cpu_only_ ? extras.optimised_copy : extras.context_copy) = graph;
    if (writable && lock && !try_load(graph_to_load(), extras)) {
      try_or_log(context, [&] { seal(folder); });
      return;
    }
    if (lock) discard(folder);
    load_original();
  }

  bool cpu_only_ = is_cpu_only(options.providers);
  std::optional<Model> copied_;
  LoadExtras extras_;
  OpenSession session_;
};

}  // namespace

OpenSession load_through_cache(const SessionRequest& request) { return CachedLoad(request).open(); }

}  // namespace ortune
