#include "engine/open_session.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <list>
#include <utility>

#include "base/panels.h"
#include "base/strings.h"
#include "engine/cache_key.h"
#include "engine/device_io.h"
#include "engine/known_issues.h"
#include "engine/model_versions.h"
#include "engine/ort_options.h"
#include "engine/runtime_access.h"
#include "engine/shared_weights.h"
#include "graph/single_file.h"
#include "hardware/machine.h"
#include "kernels/domain.h"
#include "models/model_files.h"
#include "store/cache_seal.h"
#include "store/private_copy.h"
#include "store/store.h"

namespace ortune {
namespace {

// In a cache entry. The folder is written under a lock, and counts once it is sealed.
constexpr const char* kDerived = "graph";
constexpr const char* kUnusable = "unusable";
constexpr const char* kCompiling = "compiling";  // Only a lock.

/// Optimising a smaller graph takes no longer than looking it up.
constexpr std::uint64_t kWorthCaching = 4'000'000;

/// The runtime copies `content` as it loads the model.
void add_weights(const ort::Api& api, ort::OrtSessionOptions* options, const fs::path& file,
                 std::string_view content) {
  const ort::PathChar* name = file.c_str();
  auto* data = const_cast<char*>(content.data());
  const std::size_t size = content.size();
  api.check(api.AddExternalInitializersFromFilesInMemory(options, &name, &data, &size, 1));
}

/// A provider goes on writing to its cache, as when it builds an engine for a new shape.
std::shared_ptr<const void> sealer_of(const fs::path& folder) {
  return {nullptr, [folder](const void*) {
            try {
              if (const auto lock = try_lock_path(folder / kCompiling)) extend_seal(folder);
            } catch (const Error&) {
              return;  // It is compiled again.
            }
          }};
}

/// The model's links have been checked, but some releases follow fewer than ortune does.
bool has_linked_weights(const Model& model) {
  std::error_code ignored;
  const fs::path folder = fs::canonical(model.path().parent_path(), ignored);
  return std::ranges::any_of(model.info().external_files, [&](const std::string& file) {
    return fs::canonical(folder / file, ignored) != (folder / file).lexically_normal();
  });
}

class Opener {
 public:
  Opener(const Context& context, const Runtime& runtime, const Model& model,
         const EngineOptions& options)
      : context_(context),
        runtime_(runtime),
        model_(model),
        options_(options),
        cpu_only_(is_cpu_only(options.providers)) {
    const ort::ThreadPool helpers = helpers_of(options);
    session_.environment = RuntimeAccess::library(runtime)->lease(
        options.shared_pool && helpers.threads > 1 ? std::optional(helpers) : std::nullopt);
    extras_.in_shared_pool = session_.environment.has_pool;
    session_.log = std::make_unique<SessionLog>(context, options.profile);
    if (options.profile) extras_.profile_prefix = scratch() / "profile";
  }

  OpenSession open() && {
    if (!model_.path().empty()) std::ignore = model_.digest();  // Before the files are read.
    // What came from memory may be a secret, and is never written to disk.
    if (options_.cache && !model_.path().empty() && !context_.options().home.empty() &&
        has_anything_to_cache()) {
      session_.cache = CacheSlot::open(context_, cache_key(context_, runtime_, model_, options_),
                                       {.model = model_.name(),
                                        .runtime = runtime_.id(),
                                        .providers = texts_of(options_.providers)});
    }
    if (session_.cache) {
      load_cached(*session_.cache);
    } else {
      load(source(), extras_);
    }
    if (copied_ && compiles()) session_.copy = ModelAccess::files(*copied_).copy;
    check_placement();
    session_.optimization = options_.settings.optimization;
    return std::move(session_);
  }

 private:
  template <class Holds>
  [[nodiscard]] bool any(Holds holds) const {
    return std::ranges::any_of(options_.providers, holds);
  }

  const fs::path& scratch() {
    if (!session_.scratch) session_.scratch = std::make_unique<ScratchFolder>();
    return session_.scratch->path();
  }

  /// A rewritten graph leaves the optimiser too little to do to be worth a second copy.
  [[nodiscard]] bool saves_optimised() const {
    return cpu_only_ && ModelAccess::files(model_).cached.key.empty() && !options_.profile &&
           options_.settings.optimization != Optimization::none &&
           model_.info().bytes >= kWorthCaching &&
           model_.info().bytes < context_.options().cache_limit / 2;
  }

  [[nodiscard]] bool saves_context() const {
    return any([](const auto& each) { return each.spec->ep_context; });
  }

  [[nodiscard]] bool compiles() const {
    return any([](const auto& each) { return each.spec->compiles; });
  }

  [[nodiscard]] bool has_anything_to_cache() const {
    return context_.options().cache_limit > 0 &&
           (saves_optimised() || saves_context() ||
            any([](const auto& each) { return each.has(Role::cache_folder); }));
  }

  /// The model's graph, in a place where nothing will write over the weights that stay mapped.
  fs::path source() {
    const GraphInfo& info = model_.info();
    const bool is_private = ModelAccess::files(model_).copy != nullptr;
    if (model_.path().empty() || (info.external_files.empty() && !is_private)) return model_.path();
    // Providers know their compiled form by the model's path, so that must be the same each time.
    const fs::path& entry = extras_.cache_folder;
    const bool in_entry = !entry.empty() && !cpu_only_ && !saves_context();
    if (any([](const auto& each) { return !each.spec->reads_external_weights; }) &&
        info.bytes < kLargestSingleFile) {
      fs::path single = (in_entry ? entry : scratch()) / "single.onnx";
      if (!is_file(single)) {
        write_single_file(model_.path(), single);
        ModelAccess::confirm(model_);
      }
      return single;
    }
    if (in_entry) {
      fs::path graph = entry / kSourceCopy / model_.path().filename();
      if (is_file(graph)) return graph;
      if (tolerate([&] {
            copy_files(context_, model_.path().parent_path(), ModelAccess::graph_files(model_),
                       graph.parent_path());
          })) {
        ModelAccess::confirm(model_);
        return graph;
      }
      discard(graph.parent_path());
    }
    if (!copied_) copied_ = ModelAccess::private_copy(context_, model_);
    return copied_->path();
  }

  void load_cached(const CacheSlot& cache) {
    extras_.cache_folder = cache.folder();
    const bool warm = cache.is_warm();
    if (saves_optimised() || saves_context()) {
      load_derived(cache.folder() / kDerived);
    } else {
      load_compiled(cache);
    }
    if (!warm || !cpu_only_) prune_cache(context_, context_.options().cache_limit);
  }

  /// Returns why it failed, unless that can have nothing to do with the cache.
  std::optional<std::string> failure_of(const fs::path& graph, const LoadExtras& extras) {
    try {
      load(graph, extras);
      return std::nullopt;
    } catch (const Error& error) {
      constexpr std::array kOthers = {ErrorCode::cancelled, ErrorCode::integrity, ErrorCode::io};
      if (std::ranges::count(kOthers, error.code()) > 0 || !created_options_) throw;
      context_.log(LogLevel::debug,
                   fmt::format("loading through the cache failed: {}", error.cause()));
      return error.cause();
    }
  }

  /// A provider may choke on its own files. They are to blame only if it does without them.
  void load_compiled(const CacheSlot& cache) {
    const auto lock = lock_path(context_, cache.folder() / kCompiling, model_.name());
    if (!is_intact(cache.folder())) {
      cache.empty();
      load(source(), extras_);
      tolerate([&] { seal(cache.folder()); });
    } else if (failure_of(source(), extras_)) {
      extras_.cache_folder = scratch();
      load(source(), extras_);
      cache.empty();
    } else {
      tolerate([&] { extend_seal(cache.folder()); });
    }
    session_.sealer = sealer_of(cache.folder());
  }

  /// Loads the optimised or compiled form of the graph, or makes it.
  void load_derived(const fs::path& folder) {
    const fs::path graph = folder / "model.onnx";
    LoadExtras extras = extras_;
    std::shared_ptr<const PrivateCopy> copy;
    if (cpu_only_ && !ModelAccess::files(model_).brief && is_file(folder / kSeal)) {
      std::vector<std::string> names;
      for (const fs::path& file : list_folder(folder)) names.push_back(file.filename().string());
      copy = PrivateCopy::make(context_, folder, names);
      if (!copy) {
        load(source(), extras_);
        return;
      }
    }
    if (const fs::path& kept = copy ? copy->folder() : folder; is_intact(kept)) {
      extras.already_optimised = cpu_only_;
      const auto failure = failure_of(kept / graph.filename(), extras);
      if (!failure) return;
      load(source(), extras_);
      // Some graphs save, but do not load again. Saving those at every start would be a waste.
      tolerate([&] {
        const bool intact = is_intact(folder);
        discard(folder);
        if (!intact || !cpu_only_) return;
        make_folder(folder);
        write_file(folder / kUnusable, *failure);
      });
      return;
    }
    std::optional<platform::File> lock;
    const bool writable = tolerate([&] {
      lock = try_lock_path(folder);
      if (is_intact(folder) || is_file(folder / kUnusable)) lock.reset();
      if (!lock) return;
      discard(folder);
      make_folder(folder);
    });
    (cpu_only_ ? extras.optimised_copy : extras.context_copy) = graph;
    if (writable && lock && !failure_of(source(), extras)) {
      tolerate([&] { seal(folder); });
      return;
    }
    if (lock) discard(folder);
    load(source(), extras_);
  }

  /// For writes to the cache. Returns whether they worked.
  template <class Write>
  bool tolerate(Write write) {
    try {
      write();
      return true;
    } catch (const Error& error) {
      context_.log(LogLevel::debug, error.what());
      return false;
    }
  }

  ort::Handle<ort::OrtSession> create(const ort::Library& library, const fs::path& graph,
                                      ort::OrtSessionOptions* options) {
    const ort::Api& api = library.api();
    const auto& weights = session_.weights = options_.weights;
    if (weights) weights->add_to(options);
    const auto from = [&](auto plain, auto sharing, auto... source) {
      return weights ? library.create(api.ReleaseSession, sharing, library.env(), source...,
                                      options, weights->packed.get())
                     : library.create(api.ReleaseSession, plain, library.env(), source..., options);
    };
    const std::vector<std::string>& files = model_.info().external_files;
    if (!graph.empty()) {
      std::list<platform::MappedFile> mapped;
      // With no room for a private copy, the runtime copies the weights into memory.
      const ModelFiles& own = ModelAccess::files(model_);
      if (graph == model_.path() && !own.copy && (!own.brief || has_linked_weights(model_))) {
        for (const std::string& file : files) {
          add_weights(api, options, file,
                      mapped.emplace_back(graph.parent_path() / file).content());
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

  void load(const fs::path& graph, const LoadExtras& extras) {
    context_.throw_if_cancelled();
    const ort::Library& library = *RuntimeAccess::library(runtime_);
    session_.handle.reset();
    created_options_ = false;
    const auto options = make_ort_options(context_, runtime_, options_, extras, *session_.log);
    created_options_ = true;
    if (model_.info().opsets.contains(kKernelDomain)) {
      const int threads = helpers_of(options_).threads;
      session_.operators = kernels::add_operators(library, options.get(),
                                                  threads > 0 ? threads : probe_machine().cores);
    }
    try {
      session_.handle = create(library, graph, options.get());
    } catch (const Error& error) {
      // Running out of memory is no fault of the model.
      if (cpu_only_ && error.code() == ErrorCode::io) throw;
      confirm(graph);
      // The host program has made the environment itself, and without a pool.
      if (!extras.in_shared_pool || !contains(error.cause(), "GlobalThreadPools")) {
        reject(error.cause());
      }
      LoadExtras apart = extras;
      apart.in_shared_pool = false;
      load(graph, apart);
    }
    // A rewritten graph has just been read in full, and a brief run has no time to do so again.
    const ModelFiles& own = ModelAccess::files(model_);
    if (!own.brief || own.cached.key.empty()) confirm(graph);
  }

  /// The runtime has read `graph`, which may have been written over since it was hashed.
  void confirm(const fs::path& graph) const {
    if (graph == model_.path()) ModelAccess::confirm(model_);
  }

  [[noreturn]] void reject(const std::string& cause) const {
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
        // ONNX Runtime has no error code for this, so its message has to tell.
        contains(cause, "shape profiles") ? ProviderError::Reason::incomplete_profile
                                          : ProviderError::Reason::model_refused);
  }

  /// ONNX Runtime would run such a model on the CPU without a word.
  void check_placement() const {
    const std::vector<std::string> placed = session_.log->placed();
    if (cpu_only_ || placed.empty() || options_.profile) return;
    const ProviderChoice& first = options_.providers.front();
    if (placed == std::vector<std::string>{"cpu"}) {
      throw ProviderError(first,
                          fmt::format("the provider `{}` would run nothing of `{}`",
                                      first.spec->name, model_.name()),
                          "it starts, but leaves every node to the CPU",
                          "`ortune explain` with the same flags says why");
    }
    if (first.spec != &kPlugin && options_.providers.size() > 1 &&
        std::ranges::count(placed, first.spec->name) == 0) {
      context_.log(LogLevel::warning,
                   fmt::format("`{}` takes no node of this model; `ortune explain` says more",
                               first.spec->name));
    }
  }

  const Context& context_;
  const Runtime& runtime_;
  const Model& model_;
  const EngineOptions& options_;
  bool cpu_only_;
  bool created_options_ = true;  ///< If not, the last failure had nothing to do with the cache.
  std::optional<Model> copied_;
  LoadExtras extras_;
  OpenSession session_;
};

OpenSession open_cured(const Context& context, const Runtime& runtime, const Model& model,
                       const EngineOptions& options) {
  const Cured cured = cure_known_issues(context, runtime, model, options, probe_machine());
  OpenSession session = Opener(context, runtime, cured.model, cured.options).open();
  session.model = cured.model;
  return session;
}

/// ONNX Runtime's optimiser can break a valid graph. Gives nothing if no lower level loads either.
std::optional<OpenSession> open_less_optimised(const Context& context, const Runtime& runtime,
                                               const Model& model, const EngineOptions& options) {
  const auto open_at = [&](Optimization level) -> std::optional<OpenSession> {
    EngineOptions lower = options;
    lower.settings.optimization = level;
    try {
      return open_cured(context, runtime, model, lower);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_model) throw;
      return std::nullopt;
    }
  };
  // A graph that is simply wrong fails here too, which spares the levels between.
  const Optimization asked = options.settings.optimization;
  if (asked == Optimization::none || !open_at(Optimization::none)) return std::nullopt;
  for (const Optimization level : {Optimization::extended, Optimization::basic}) {
    if (auto session = level < asked ? open_at(level) : std::nullopt) return session;
  }
  return open_at(Optimization::none);
}

}  // namespace

OpenSession open_session(const Context& context, const Runtime& runtime, const Model& model,
                         const EngineOptions& options) {
  DeviceIo::check_capture(model, options);
  try {
    return open_cured(context, runtime, model, options);
  } catch (const Error& error) {
    // Other providers throw ProviderError, and may take minutes over each attempt.
    if (error.code() != ErrorCode::invalid_model || too_new(model.info(), runtime.version())) throw;
    auto session = open_less_optimised(context, runtime, model, options);
    if (!session) throw;
    context.log(LogLevel::warning,
                fmt::format("ONNX Runtime {}'s optimiser breaks `{}`, so it runs with "
                            "`--optimization {}`, the highest level that works: {}",
                            runtime.version(), model.name(), to_string(session->optimization),
                            error.cause()));
    return std::move(*session);
  }
}

}  // namespace ortune
