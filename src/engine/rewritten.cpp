#include "engine/rewritten.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/hash.h"
#include "base/named.h"
#include "base/strings.h"
#include "base/version_number.h"
#include "engine/engine.h"
#include "graph/passes/passes.h"
#include "graph/rewrites.h"
#include "kernels/select.h"
#include "models/model_files.h"
#include "ortune/version.h"
#include "plan/recipe.h"
#include "store/cache_seal.h"
#include "store/cache_slot.h"
#include "store/private_copy.h"
#include "store/store.h"

namespace ortune {
namespace {

constexpr const char* kGraph = "model.onnx";  // In a cache entry.

/// Weights are packed for the instruction set that will run them.
Rewrite for_this_processor(Rewrite rewrite) {
  const RewriteSpec* spec = find_named(rewrite_specs(), rewrite.name);
  if (spec == nullptr || !spec->packs || (spec->calibrated && rewrite.parameters.empty())) {
    return rewrite;
  }
  Json parameters = rewrite.parameters.empty() ? Json::object() : parse_json(rewrite.parameters);
  if (parameters.is_object()) parameters["panel"] = kernels::chosen_kernels().panel;
  rewrite.parameters = dump_json(parameters);
  return rewrite;
}

std::string key_of(const Model& model, const std::vector<Rewrite>& rewrites) {
  Hasher hasher;
  hasher.add(model.digest()).add(version()).add(std::to_string(kRewritesVersion));
  for (const ValueInfo& output : model.info().outputs) hasher.add(output.name);
  if (const auto& head = ModelAccess::head(model)) hasher.add(dump_json(*head));
  for (const Rewrite& rewrite : rewrites) {
    hasher.add(rewrite.name).add(for_this_processor(rewrite).parameters);
  }
  return hasher.hex();
}

Model in_memory(const Document& document, ModelFiles files) {
  const std::string graph = document.serialise(files.memory);
  files.graph_bytes.assign(bytes_of(graph).begin(), bytes_of(graph).end());
  return ModelAccess::load(std::move(files));
}

/// Gives `made` the inputs and outputs of `like`, which hold any dimensions that the caller fixed.
Model with_signature(const Model& made, const Model& like) {
  GraphInfo info = made.info();
  info.inputs = like.info().inputs;
  if (names_of(info.outputs) == names_of(like.info().outputs)) info.outputs = like.info().outputs;
  return ModelAccess::with_info(made, std::move(info));
}

/// Saves a rewritten graph in its cache entry. Returns false if the store cannot take it.
bool keep(const Context& context, const Model& source, const Document& document,
          const CacheSlot& slot) try {
  slot.empty();
  // The runtime maps external weights, which is quicker than parsing them.
  document.save(slot.folder() / kGraph, Weights::outside);
  ModelAccess::confirm(source);
  seal(slot.folder());
  prune_cache(context, context.options().cache_limit);
  return true;
} catch (const Error& error) {
  slot.empty();
  if (error.code() == ErrorCode::cancelled || error.code() == ErrorCode::integrity) throw;
  context.log(LogLevel::debug, fmt::format("the rewritten graph is not kept: {}", error.what()));
  return false;
}

Model load_kept(CacheSlot slot, ModelFiles files) {
  files.graph = slot.folder() / kGraph;
  files.cached = {.key = slot.folder().filename().string(),
                  .lease = std::make_shared<CacheSlot>(std::move(slot))};
  return ModelAccess::load(std::move(files));
}

/// Saves a large graph in a temporary folder. From memory, ONNX Runtime takes no tensor of over
/// 2 GB, and would hold a second copy of the others.
Model in_scratch(const Context& context, const Document& document, ModelFiles files,
                 std::string key) {
  const auto scratch = std::make_shared<const PrivateCopy>(
      context.options().home.empty() ? fs::temp_directory_path() : running_folder(context));
  files.graph = scratch->folder() / kGraph;
  document.save(files.graph, Weights::outside);
  files.cached = {.key = std::move(key)};
  files.copy = scratch;
  return ModelAccess::load(std::move(files));
}

std::optional<CacheSlot> open_slot(const Context& context, const Runtime& runtime,
                                   const Model& model, const std::vector<Rewrite>& rewrites) {
  // A model from memory may be confidential, so it is never written to disk.
  if (model.path().empty() || context.options().home.empty() ||
      model.info().bytes >= context.options().cache_limit / 2) {
    return std::nullopt;
  }
  return CacheSlot::open(context, key_of(model, rewrites),
                         {.model = model.name(), .runtime = runtime.id()});
}

Document rewrite_graph(const Context& context, const Runtime& runtime, const Model& model,
                       const std::vector<Rewrite>& rewrites, std::vector<FusionReport>& reports) {
  if (!rewrites.empty() && rewrites[0].name == kVariant) {
    return rewrite_graph(context, runtime, variant_named(context, model, rewrites[0]),
                         {rewrites.begin() + 1, rewrites.end()}, reports);
  }
  Document document = read_document(model);
  std::erase_if(document.graph.outputs, [&](const Declaration& output) {
    return find_named(model.info().outputs, output.name) == nullptr;
  });
  const Evaluator evaluate = evaluator_on(context, runtime);
  for (const Rewrite& rewrite : rewrites) {
    context.throw_if_cancelled();
    if (const std::string_view after = find_rewrite(rewrite.name).after;
        !after.empty() && find_named(std::span(rewrites.data(), &rewrite), after) == nullptr) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("the rewrite `{}` cannot be applied", rewrite.name),
                  fmt::format("it changes the operators that `{}` makes", after),
                  fmt::format("put `{}` before it", after));
    }
    drop_misses_before(rewrite, reports);
    std::ranges::move(apply(document, for_this_processor(rewrite), evaluate),
                      std::back_inserter(reports));
  }
  return document;
}

std::vector<Rewrite> for_runtime(const Runtime& runtime, std::vector<Rewrite> rewrites) {
  const Rewrite spread{"spread_bias"};
  if (is_older(runtime.version(), "1.22") && !rewrites.empty() && rewrites.back() != spread) {
    rewrites.push_back(spread);
  }
  return rewrites;
}

/// The graph that `make` gives, from the cache if it has the entry for `steps`.
Model made_once(const Context& context, const Runtime& runtime, const Model& model,
                const std::vector<Rewrite>& steps, const std::function<Document()>& make,
                bool cache) {
  ModelFiles files = ModelAccess::side_files(model);
  auto slot = cache ? open_slot(context, runtime, model, steps) : std::nullopt;
  if (!slot || !is_intact(slot->folder())) {
    const auto lock = slot ? lock_path(context, slot->folder() / kGraph) : platform::File();
    // Another process may have made it while this one waited.
    if (!slot || !is_intact(slot->folder())) {
      const Document document = make();
      if (!slot || !keep(context, model, document, *slot)) {
        const Model loose =
            model.path().empty() || document.fits_one_file()
                ? in_memory(document, std::move(files))
                : in_scratch(context, document, std::move(files), key_of(model, steps));
        ModelAccess::confirm(model);
        return loose;
      }
    }
  }
  return load_kept(std::move(*slot), std::move(files));
}

}  // namespace

Model rewritten(const Context& context, const Runtime& runtime, const Model& model,
                const std::vector<Rewrite>& rewrites, bool cache) {
  if (rewrites.empty() && !ModelAccess::head(model)) return model;
  if (!rewrites.empty() && rewrites[0].name == kVariant) {
    return with_signature(rewritten(context, runtime, variant_named(context, model, rewrites[0]),
                                    {rewrites.begin() + 1, rewrites.end()}, cache),
                          model);
  }
  for (const Rewrite& rewrite : rewrites) find_rewrite(rewrite.name);
  const std::vector<Rewrite> all = for_runtime(runtime, rewrites);
  const auto make = [&] { return document_of(context, runtime, model, all); };
  return with_signature(made_once(context, runtime, model, all, make, cache), model);
}

void apply_rewrites(const Context& context, const Runtime& runtime,
                    const std::vector<Rewrite>& rewrites, Document& document) {
  for (const Rewrite& rewrite : for_runtime(runtime, rewrites)) {
    context.throw_if_cancelled();
    apply(document, for_this_processor(rewrite), evaluator_on(context, runtime));
  }
}

Document read_document(const Model& model) {
  const ModelFiles& files = ModelAccess::files(model);
  Document document = files.graph.empty()
                          ? Document::parse(files.name, text_of(files.graph_bytes), files.memory)
                          : Document::load(files.graph);
  if (const auto& head = ModelAccess::head(model)) head->attach(document);
  return document;
}

Document document_of(const Context& context, const Runtime& runtime, const Model& model,
                     const std::vector<Rewrite>& rewrites) {
  std::vector<FusionReport> unused;
  Document document = rewrite_graph(context, runtime, model, rewrites, unused);
  if (!rewrites.empty() && rewrites.back().name != kVariant) note_shapes(document);
  return document;
}

std::vector<FusionReport> fusion_reports(const Context& context, const Runtime& runtime,
                                         const Model& model, std::vector<Rewrite> rewrites,
                                         const Promises& promises) {
  const bool applied = !rewrites.empty();
  if (!applied &&
      (model.info().operators.contains("Softmax") || model.info().operators.contains("Conv"))) {
    rewrites = {{kFuseRewrite}, {kKernelsRewrite}};
  }
  // Lossy rewrites fuse nothing, and take the longest.
  while (!rewrites.empty() && is_lossy({rewrites.back()})) rewrites.pop_back();
  if (rewrites.empty()) return {};
  if (!promises.mask.empty()) rewrites = with_promises(std::move(rewrites), promises);
  std::vector<FusionReport> reports;
  try {
    rewrite_graph(context, runtime, model, rewrites, reports);
  } catch (const Error& error) {
    if (applied || error.code() == ErrorCode::cancelled) throw;
    context.log(LogLevel::debug, fmt::format("the graph cannot be fused: {}", error.what()));
  }
  for (FusionReport& report : reports) report.applied = applied;
  return reports;
}

Model model_of(const Document& document) { return in_memory(document, {.name = "(memory)"}); }

Model model_of(const Document& document, const Model& like) {
  return in_memory(document, ModelAccess::side_files(like));
}

Evaluator evaluator_on(const Context& context, const Runtime& runtime) {
  return [context, runtime](const Document& document, const Tensors& inputs) {
    const EngineOptions options{.settings = {.optimization = Optimization::none, .arena = false},
                                .providers = Providers(1)};
    return Engine(context, runtime, model_of(document), options).run(inputs, {});
  };
}

Model changed(const Context& context, const Runtime& runtime, const Model& model,
              const std::string& name, const std::function<void(Document&)>& change, bool cache) {
  const auto make = [&] {
    Document document = document_of(context, runtime, model);
    change(document);
    return document;
  };
  return made_once(context, runtime, model, {{.name = name}}, make, cache);
}

Model derived(const Context& context, const Runtime& runtime, const Model& model,
              const std::string& name, const std::function<void(Document&)>& change) {
  const auto slot = open_slot(context, runtime, model, {{.name = name}});
  return slot ? changed(context, runtime, model, name, change, true) : model;
}

}  // namespace ortune
