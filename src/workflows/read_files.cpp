#include "ortune/read_files.h"

#include <algorithm>

#include "base/files.h"
#include "config/search.h"
#include "models/variants.h"
#include "ortune/error.h"
#include "runtimes/locate.h"
#include "store/store.h"
#include "tasks/list.h"

namespace ortune {
namespace {

void add_all_below(const fs::path& folder, std::vector<fs::path>& files) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    files.push_back(entry->path());
  }
}

std::vector<Module> modules_at_hand(const Context& context, const Model& model,
                                    const ReadOptions& options) try {
  return modules_of(context, model, decoder_option(options.decoder));
} catch (const Error&) {
  return {};  // Whatever needs them will say what is wrong.
}

std::optional<Model> variant_at_hand(const Context& context, const Model& model,
                                     const Variant& variant) try {
  return open_variant(context, model, variant.module);
} catch (const Error&) {
  return std::nullopt;
}

std::vector<Model> with_companions(const Context& context, const std::vector<Model>& models,
                                   const ReadOptions& options) {
  std::vector<Model> all = models;
  for (const Model& model : models) {
    for (const Module& module : modules_at_hand(context, model, options)) {
      if (!module.role.empty()) all.push_back(module.model);
    }
  }
  for (std::size_t i = 0, given = all.size(); options.variants && i < given; ++i) {
    for (const Variant& variant : variants_of(all[i])) {
      const bool known = std::ranges::any_of(all, [&](const Model& each) {
        return each.module() == variant.module && each.name() == all[i].name();
      });
      if (known) continue;
      if (auto other = variant_at_hand(context, all[i], variant)) all.push_back(std::move(*other));
    }
  }
  return all;
}

}  // namespace

std::vector<fs::path> files_read(const Context& context, const std::vector<Model>& models,
                                 const ReadOptions& options) {
  ContextOptions offline = context.without_log().options();
  offline.offline = true;
  offline.progress = {};
  std::vector<fs::path> files{
      offline.lock_file, options.session.plan_file,
      read_path("ORTUNE_CONFIG").value_or(find_project_file("ortune.toml"))};
  if (is_runtime_path(options.session.runtime)) files.emplace_back(options.session.runtime);
  if (!offline.home.empty()) {
    for (const char* folder : {"plans", "runtimes"}) {
      add_all_below(store_root(context) / folder, files);
    }
  }
  add_all_below(offline.bundle, files);
  for (const Model& model : with_companions(Context(std::move(offline)), models, options)) {
    std::ranges::move(model.files(), std::back_inserter(files));
  }
  return files;
}

}  // namespace ortune
