#include "tasks/identity.h"

#include "base/files.h"
#include "base/hash.h"
#include "engine/plan_store.h"
#include "models/bundle_format.h"
#include "models/model_files.h"
#include "plan/option_tables.h"
#include "store/file_hashes.h"

namespace ortune {
namespace {

void hash_model(const Model& model, Hasher& hasher) {
  hasher.add(model.name()).add(model.digest());
  if (model.path().empty()) return;
  const ModelFiles& own = ModelAccess::files(model);
  if (const fs::path bundle = bundle_around(own); !bundle.empty()) {
    hasher.add_file(bundle / kBundleManifest);  // It has the hash of each file.
    return;
  }
  std::vector<fs::path> sides = model.files();
  sides.erase(sides.begin(), sides.begin() + std::ssize(ModelAccess::graph_files(model)));
  // What it says about this model is in the options.
  std::erase_if(sides, [](const fs::path& file) { return file.filename() == "ortune.toml"; });
  hasher.add(hash_files(sides, own.memos));
}

}  // namespace

std::string load_identity(const Context& context, const Task& task, const LoadOptions& options) {
  Hasher hasher;
  hasher.add(task.spec().name).add(task.request().options.text());
  for (const Module& each : task.modules()) hash_model(each.model, hasher);
  hasher.add(OptionValues::of(options.session).text());
  for (const auto& [role, own] : options.modules) {
    hasher.add(role).add(OptionValues::of(own).text());
  }
  for (const fs::path& file : {options.session.plan_file, context.options().lock_file}) {
    if (is_file(file)) hasher.add_file(file);
  }
  if (options.session.plan_file.empty() && options.session.use_saved_plan) {
    const std::string name = task.use().key.name;
    for (const Plan& plan : saved_plans(context.without_log(), task.model())) {
      if (plan.task == name) hasher.add(plan.to_json());
    }
  }
  return hasher.hex();
}

}  // namespace ortune
