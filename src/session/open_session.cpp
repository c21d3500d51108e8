#include "session/open_session.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <utility>

#include "base/panels.h"
#include "base/strings.h"
#include "graph/single_file.h"
#include "hardware/machine.h"
#include "kernels/domain.h"
#include "models/model_files.h"
#include "session/cache_key.h"
#include "session/device_io.h"
#include "session/model_versions.h"
#include "session/ort_options.h"
#include "session/runtime_access.h"
#include "session/shared_weights.h"
#include "store/cache_seal.h"
#include "store/store.h"

namespace ortune {
namespace {

// In a cache entry. The folder is written under a lock, and counts once it is sealed.
constexpr const char* kDerived = "graph";
constexpr const char* kUnusable = "unusable";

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
    // What came from memory may be a secret, and is never written to disk.
    if (options_.cache && !model_.path().empty() && !context_.options().home.empty() &&
        has_anything_to_cache() && ModelAccess::is_unchanged(model_)) {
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

  [[nodiscard]] bool has_anything_to_cache() const {
    return context_.options().cache_limit > 0 &&
           (saves_optimised() || saves_context() ||
            any([](const auto& each) { return each.has(Role::cache_folder); }));
  }

  fs::path source() {
    const bool inline_weights =
        any([](const auto& each) { return !each.spec->reads_external_weights; });
    const GraphInfo& info = model_.info();
    if (!inline_weights || model_.path().empty() || info.external_files.empty() ||
        info.bytes >= kLargestSingleFile) {
      return model_.path();
    }
    fs::path copy = (session_.cache ? session_.cache->folder() : scratch()) / "single.onnx";
    if (!is_file(copy)) write_single_file(model_.path(), copy);
    return copy;
  }

  void load_cached(const CacheSlot& cache) {
    extras_.cache_folder = cache.folder();
    const bool warm = cache.is_warm();
    if (saves_optimised() || saves_context()) {
      load_derived(cache.folder() / kDerived);
    } else {
      load_compiled(cache, warm);
    }
    if (!ModelAccess::is_unchanged(model_)) cache.empty();  // It may now be of another model.
    if (!warm || !cpu_only_) prune_cache(context_, context_.options().cache_limit);
  }

  /// Returns why it failed, unless that can have nothing to do with the cache.
  std::optional<std::string> failure_of(const fs::path& graph, const LoadExtras& extras) {
    try {
      load(graph, extras);
      return std::nullopt;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled || !created_options_) throw;
      context_.log(LogLevel::debug,
                   fmt::format("loading through the cache failed: {}", error.cause()));
      return error.cause();
    }
  }

  /// A provider that was killed as it wrote may choke on its own files. They are to blame only if
  /// it does without them.
  void load_compiled(const CacheSlot& cache, bool warm) {
    if (warm && !failure_of(source(), extras_)) return;
    if (warm) extras_.cache_folder = scratch();
    load(source(), extras_);
    if (warm) cache.empty();
  }

  /// Loads the optimised or compiled form of the graph, or makes it.
  void load_derived(const fs::path& folder) {
    const fs::path graph = folder / "model.onnx";
    LoadExtras extras = extras_;
    if (is_intact(folder)) {
      extras.already_optimised = cpu_only_;
      const auto failure = failure_of(graph, extras);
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
      if (ModelAccess::is_unchanged(model_)) tolerate([&] { seal(folder); });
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
      if (hands_over_weights_ && graph == model_.path()) {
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
      // The model's links have been checked, but some releases follow fewer than ortune does.
      if (contains(error.cause(), "escapes model directory") &&
          !std::exchange(hands_over_weights_, true)) {
        load(graph, extras);
        return;
      }
      // The host program has made the environment itself, and without a pool.
      if (!extras.in_shared_pool || !contains(error.cause(), "GlobalThreadPools")) {
        reject(error.cause());
      }
      LoadExtras apart = extras;
      apart.in_shared_pool = false;
      load(graph, apart);
    }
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
                    first.spec->name));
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
  bool hands_over_weights_ = false;
  LoadExtras extras_;
  OpenSession session_;
};

/// ONNX Runtime's optimiser can break a valid graph. Gives nothing if no lower level loads either.
std::optional<OpenSession> open_less_optimised(const Context& context, const Runtime& runtime,
                                               const Model& model, const EngineOptions& options) {
  const auto open_at = [&](Optimization level) -> std::optional<OpenSession> {
    EngineOptions lower = options;
    lower.settings.optimization = level;
    try {
      return Opener(context, runtime, model, lower).open();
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
    return Opener(context, runtime, model, options).open();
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
