#include "models/variants.h"

#include <algorithm>
#include <array>

#include "base/files.h"
#include "models/hub_id.h"
#include "models/layout.h"

namespace ortune {
namespace {

/// Suffixes of module names, in order of preference. A name may continue, as in `_qint8_avx512`.
constexpr auto kEndings = std::to_array<std::pair<std::string_view, const char*>>({
    {"_fp16", "fp16"},
    {".fp16", "fp16"},
    {"_quantized", "int8"},
    {"_int8", "int8"},
    {".int8", "int8"},
    {"_uint8", "int8"},
    {"_quint8", "int8"},
    {"_qint8", "int8"},
});

std::vector<std::string> files_beside(const Model& model) {
  std::vector<std::string> files;
  if (model.path().empty()) return files;
  for (const fs::path& file : list_folder(model.path().parent_path())) {
    files.push_back(file.filename().string());
  }
  return files;
}

}  // namespace

std::vector<Variant> variants_of(const Model& model) {
  const bool on_hub = parse_hub_id(model.name()).has_value();
  const std::vector<std::string> all = on_hub ? model.modules() : module_names(files_beside(model));
  const std::string own =
      on_hub ? model.module() : Model::module_name(model.path().filename().string());
  std::string base = own;
  for (const auto& [ending, precision] : kEndings) base = base.substr(0, base.find(ending));

  std::vector<Variant> variants;
  if (base != own && std::ranges::count(all, base) > 0) variants.push_back({base, "fp32"});
  for (const auto& [ending, precision] : kEndings) {
    for (const std::string& module : all) {
      if (module != own && module.starts_with(base + std::string(ending)) &&
          std::ranges::count(variants, precision, &Variant::precision) == 0) {
        variants.push_back({module, precision});
      }
    }
  }
  return variants;
}

Model open_variant(const Context& context, const Model& model, const std::string& module) {
  const auto open = [&] {
    if (parse_hub_id(model.name())) return Model::open(context, model.name(), {.module = module});
    const std::string file = wanted_graph(model.name(), files_beside(model), {.module = module});
    return Model::open(context, (model.path().parent_path() / file).string());
  };
  return ModelAccess::with_head(open(), ModelAccess::head(model));
}

}  // namespace ortune
