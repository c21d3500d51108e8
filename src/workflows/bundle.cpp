#include "ortune/bundle.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <set>

#include "base/files.h"
#include "base/named.h"
#include "base/platform/file.h"
#include "base/platform/system.h"
#include "base/worker_client.h"
#include "engine/plan_store.h"
#include "engine/provider_source.h"
#include "engine/rewritten.h"
#include "models/bundle_format.h"
#include "models/hub.h"
#include "models/layout.h"
#include "ortune/error.h"
#include "ortune/transcriber.h"
#include "plan/recipe.h"
#include "runtimes/build.h"
#include "runtimes/detector_files.h"
#include "runtimes/lease.h"
#include "runtimes/locate.h"
#include "runtimes/plans_only.h"
#include "store/file_hashes.h"
#include "store/requests.h"
#include "store/store.h"
#include "tasks/list.h"

namespace ortune {
namespace {

std::vector<std::string> files_below(const fs::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_directory()) continue;
    names.push_back(entry.path().lexically_relative(folder).generic_string());
  }
  std::ranges::sort(names);
  return names;
}

Providers providers_of_all_modules(const Plan& plan) {
  Providers all = parse_providers(plan.providers);
  for (const auto& [role, own] : plan.module_providers) {
    std::ranges::move(parse_providers(own), std::back_inserter(all));
  }
  return all;
}

class Packer {
 public:
  Packer(const Context& context, const fs::path& folder, const BundleOptions& options)
      : context_(context),
        folder_(folder),
        options_(options),
        manifest_{.platform = canonical_platform(options.platform)} {}

  void add_modules(const std::vector<Model>& modules) {
    const Model& first = modules.front();
    manifest_.model =
        first.name().starts_with("hf:") ? first.name() : fs::path(first.name()).filename().string();
    manifest_.commit = first.commit();
    if (const auto id = parse_hub_id(first.name())) fetch_notices(context_, *id);
    for (const Model& module : modules) {
      const std::string graph = add_graph(module);
      if (modules.size() == 1) manifest_.graph = graph;
      for (const Module& each : modules_of(context_, module, decoder_option(options_.decoder))) {
        if (!each.role.empty()) add_graph(each.model);
      }
    }
    const ModelFiles& files = ModelAccess::files(first);
    add_notices(files.folders.back(), "model");
    if (SpeechModules::is_speech(first)) {
      add_detector(detector_file(context_for(context_, first), options_.vad));
    }
    const SourceModel source = files.source.find ? files.source.find(true) : files.source;
    if (source.folder.empty()) return;
    manifest_.source_model = source.name;
    add_side_files(source.folder, kBundledSource);
  }

  void add_plans() {
    const std::vector<Model> given = graphs_;
    if (!options_.plan_files) {
      for (const Model& module : given) {
        std::ranges::move(saved_plans(context_for(context_, module), module),
                          std::back_inserter(result_.plans));
      }
    }
    for (const fs::path& file : options_.plan_files.value_or(std::vector<fs::path>())) {
      const Plan& plan = result_.plans.emplace_back(Plan::load(file));
      if (std::ranges::count(given, plan.model_digest, &Model::digest) == 0) {
        reject_plan(file, "another model");
      }
    }
    make_folder(folder_ / kBundledPlans);
    int number = 0;
    for (const Plan& plan : result_.plans) {
      plan.save(
          folder_ / kBundledPlans /
          fmt::format("{}-{}-{}.json", ++number, to_string(plan.goal), to_string(plan.accuracy)));
      for (const Rewrite& rewrite : plan.recipe.rewrites) {
        if (rewrite.name == kVariant) add_graph(variant_for(given, plan, rewrite));
      }
    }
  }

  void add_runtimes() {
    std::vector<std::string> specs = options_.runtimes;
    if (specs.empty()) {
      specs.emplace_back();
      for (const Plan& plan : result_.plans) {
        if (plan.machine.platform == manifest_.platform && manifest_.platform == platform::name() &&
            !plan.runtime.starts_with(kCustomFlavour)) {
          specs.push_back(plan.runtime);
          for (const ProviderChoice& provider : providers_of_all_modules(plan)) {
            const auto source =
                find_source(context_, provider, locate_runtime(context_, plan.runtime));
            if (source && !source->build.version.empty()) specs.push_back(source->build.id());
          }
        }
      }
    }
    const InstallOptions install{.platform = manifest_.platform,
                                 .cuda_libraries = options_.cuda_libraries};
    for (const std::string& spec : specs) {
      for (const Installation& each : ensure_runtime(context_, spec, install).installed) {
        const RuntimeBuild& build = each.runtime.build;
        // The pins may name NVIDIA's libraries, whose licence the user has to weigh.
        if (build.kind() != RuntimeKind::library || options_.cuda_libraries) add_build(build);
      }
    }
    if (std::ranges::count(result_.runtimes, RuntimeKind::runtime, &RuntimeBuild::kind) == 0) {
      throw Error(ErrorCode::invalid_argument, "the bundle would have no runtime",
                  "only plugins were named", "add `--runtime cpu`");
    }
  }

  Bundled finish() && {
    WorkerClient worker(context_);
    for (const std::string& name : files_below(folder_)) {
      const fs::path file = folder_ / name;
      manifest_.files.push_back(
          {name, fs::file_size(file), worker.call(kHashFile, file.string()), hash_files({file})});
      result_.bytes += manifest_.files.back().size;
    }
    manifest_.write(folder_);
    return std::move(result_);
  }

 private:
  void copy(const fs::path& from, const fs::path& name) {
    const fs::path to = (folder_ / name).lexically_normal();
    if (!copied_.insert(to).second) return;
    make_folder(to.parent_path());
    platform::AtomicFile output(to);
    for_each_chunk(from, [&](std::string_view chunk) {
      context_.throw_if_cancelled();
      output.file().write(chunk);
    });
    output.commit();
  }

  void add_side_files(const fs::path& from, const fs::path& to) {
    for (const std::string& name : side_files_in(from)) copy(from / name, to / name);
  }

  void add_notices(const fs::path& from, const fs::path& owner) {
    for (const fs::path& file : list_folder(from)) {
      const std::string name = file.filename().string();
      if (is_file(file) && (is_notice(name) || name.starts_with("ThirdParty"))) {
        copy(file, "licences" / owner / name);
      }
    }
  }

  void add_detector(const fs::path& graph) {
    if (graph.empty()) return;
    const fs::path place = kBundledDetector;
    copy(graph, place / kDetectorGraph);
    write_file(folder_ / place / kDetectorChecksum, hash_files({folder_ / place / kDetectorGraph}));
    if (has_intact_detector(graph.parent_path())) {
      add_notices(graph.parent_path(), kDetectorPackage);
    }
  }

  /// Returns its name below the model's folder.
  std::string add_graph(const Model& model) {
    if (model.path().empty()) {
      throw Error(ErrorCode::invalid_argument, "a model from memory cannot be bundled",
                  "it has no files", "save it to a folder, and open that");
    }
    const ModelFiles& files = ModelAccess::files(model);
    if (root_.empty()) root_ = files.folders.back();
    const auto place_of = [&](const fs::path& folder) {
      const fs::path place = fs::relative(folder, root_);
      if (place.empty() || *place.begin() == "..") {
        throw Error(ErrorCode::invalid_argument, "a bundle holds one model",
                    fmt::format("`{}` is not in `{}`", folder.string(), root_.string()),
                    "make a bundle for each");
      }
      return place;
    };
    const fs::path from = model.path().parent_path();
    const fs::path graph = (place_of(from) / model.path().filename()).lexically_normal();
    if (copied_.contains((folder_ / kBundledModel / graph).lexically_normal())) {
      return graph.generic_string();
    }
    copy(model.path(), kBundledModel / graph);
    for (const std::string& name : model.info().external_files) {
      copy(from / name, kBundledModel / graph.parent_path() / name);
    }
    ModelAccess::confirm(model);
    for (const fs::path& folder : files.folders) {
      add_side_files(folder, kBundledModel / place_of(folder));
      for (const char* name : token_lists_for(model.info())) {
        if (is_file(folder / name)) copy(folder / name, kBundledModel / place_of(folder) / name);
      }
    }
    graphs_.push_back(model);
    result_.modules.push_back(Model::module_name(graph.generic_string()));
    return graph.generic_string();
  }

  [[nodiscard]] Model variant_for(const std::vector<Model>& modules, const Plan& plan,
                                  const Rewrite& rewrite) const {
    const Model& own = *std::ranges::find(modules, plan.model_digest, &Model::digest);
    const std::vector<Module> all = modules_of(context_, own, decoder_option(options_.decoder));
    const auto named = std::ranges::find(all, rewrite.module, &Module::role);
    return variant_named(context_, named == all.end() ? own : named->model, rewrite);
  }

  void add_build(const RuntimeBuild& build) {
    if (std::ranges::count(result_.runtimes, build.id(), &RuntimeBuild::id) > 0) return;
    const auto lease = take_lease(context_, folder_of(context_, build));
    const auto installed = read_installed(folder_of(context_, build));
    if (!installed || !installed->linked.empty()) {
      throw Error(ErrorCode::unsupported, fmt::format("cannot bundle {}", build.id()),
                  "its files are not in the store",
                  "name an official runtime with `--runtime`, or copy this one into the store with "
                  "`ortune runtime install NAME --from PATH`");
    }
    const fs::path to = fs::path("runtimes") / build.platform / build.id();
    for (const StoredFile& file : installed->files) {
      copy(installed->folder / file.name, to / file.name);
    }
    copy(installed->folder / kManifest, to / kManifest);
    add_notices(installed->folder, build.id());
    result_.runtimes.push_back(build);
  }

  const Context& context_;
  const fs::path& folder_;
  const BundleOptions& options_;
  BundleManifest manifest_;
  fs::path root_;  ///< Of the model's own files.
  std::set<fs::path> copied_;
  std::vector<Model> graphs_;
  Bundled result_;
};

}  // namespace

Bundled make_bundle(const Context& context, const std::vector<Model>& modules, const fs::path& path,
                    const BundleOptions& options) {
  if (modules.empty() || path.empty()) {
    throw Error(ErrorCode::invalid_argument, "cannot make a bundle",
                "it needs a model, and a folder to write", "add `-o FOLDER`");
  }
  fs::path target = fs::absolute(path).lexically_normal();
  if (!target.has_filename()) target = target.parent_path();
  std::error_code ignored;
  if (fs::exists(target, ignored) && !(is_folder(target) && fs::is_empty(target, ignored))) {
    throw Error(ErrorCode::io, fmt::format("cannot write the bundle `{}`", path.string()),
                "something is there already", "remove that, or choose another name");
  }
  const ScratchFolder staging(
      hidden_sibling(target, fmt::format(".{}.partial", std::random_device()())));
  Packer packer(context, staging.path(), options);
  packer.add_modules(modules);
  packer.add_plans();
  packer.add_runtimes();
  Bundled result = std::move(packer).finish();
  move_path(staging.path(), target);
  result.path = std::move(target);
  return result;
}

std::vector<FileProblem> verify_bundle(const Context& context, const fs::path& path) {
  const BundleManifest manifest = BundleManifest::read(path);
  WorkerClient worker(context);
  std::vector<FileProblem> problems;
  for (const BundledFile& listed : manifest.files) {
    const fs::path file = path / listed.name;
    if (!is_file(file)) {
      problems.push_back({file, "it is missing"});
    } else if (const std::string hash = worker.call(kHashFile, fs::absolute(file).string());
               hash != listed.sha256) {
      problems.push_back({file, fmt::format("its SHA-256 is {}, not {}", hash, listed.sha256)});
    }
  }
  for (const std::string& name : files_below(path)) {
    if (name != kBundleManifest && find_named(manifest.files, name) == nullptr) {
      problems.push_back({path / name, "it is not part of this bundle"});
    }
  }
  return problems;
}

}  // namespace ortune
