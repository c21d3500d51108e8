#include "tasks/text/modules.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "models/known_keys.h"
#include "models/side_files.h"

namespace ortune {
namespace {

constexpr auto kPoolingSwitches = std::to_array<std::pair<const char*, const char*>>({
    {"pooling_mode_cls_token", "cls"},
    {"pooling_mode_max_tokens", "max"},
    {"pooling_mode_mean_tokens", "mean"},
    {"pooling_mode_mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
    {"pooling_mode_weightedmean_tokens", "weightedmean"},
    {"pooling_mode_lasttoken", "lasttoken"},
});

void read_pooling(const ModelFiles& files, const std::string& folder, Declared& declared) {
  const std::string file = folder + "/config.json";
  with_side_file(files, file, [&](Json config) {
    if (config.is_null()) return;
    std::vector<std::string> modes;
    for (const auto& [key, mode] : kPoolingSwitches) {
      if (optional_member<bool>(config, key).value_or(false)) modes.emplace_back(mode);
      config.erase(key);
    }
    const Json& named = member(config, "pooling_mode");
    if (named.is_string()) modes = {named.get<std::string>()};
    if (named.is_array()) modes = named;
    declared.pooling = modes.empty() ? "mean" : fmt::to_string(fmt::join(modes, "+"));
    declared.pools_prompt = optional_member<bool>(config, "include_prompt").value_or(true);
    refuse_unknown_keys(
        config, file,
        {"embedding_dimension", "word_embedding_dimension", "pooling_mode", "include_prompt"});
  });
}

void read_normalize(const ModelFiles& files, const std::string& folder) {
  // With no folder of its own, `config.json` is the transformer's.
  if (folder.empty()) return;
  const std::string file = folder + "/config.json";
  with_side_file(files, file, [&](const Json& config) {
    refuse_unknown_keys(config, file, {"module_input_name", "module_output_name"});
    require_pooled_input(config, file);
  });
}

Error not_in_graph(const std::string& name, const char* where) {
  return {
      ErrorCode::unsupported, "cannot give the answers that this model declares",
      fmt::format("they pass through a `{:.80}` module{}, which is not in the graph", name, where),
      "export with `optimum-cli export onnx --library-name sentence_transformers`, which "
      "includes it"};
}

/// For a module after the transformer.
void read_step(const ModelFiles& files, const std::string& name, const std::string& folder,
               bool pooled, Declared& declared) {
  if (name == "Pooling" && !pooled) {
    read_pooling(files, folder, declared);
    return;
  }
  if (name != "Normalize" && name != "Dense") throw not_in_graph(name, "");
  if (!pooled) throw not_in_graph(name, " before pooling");
  if (name == "Normalize") {
    read_normalize(files, folder);
    declared.normalize = true;
    return;
  }
  if (std::exchange(declared.normalize, false) == true) {
    throw not_in_graph(name, " after normalising");
  }
  declared.dense.emplace_back(files, folder);
}

}  // namespace

Modules::Modules(const ModelFiles& files) {
  with_side_file(files, "modules.json", [&](const Json& modules) {
    for (const Json& module : modules) {
      const std::string type = module.at("type");
      const bool own = type.starts_with("sentence_transformers.");
      steps_.push_back({own ? type.substr(type.rfind('.') + 1) : type,
                        optional_member<std::string>(module, "path").value_or("")});
    }
  });
}

bool Modules::pools() const { return std::ranges::count(steps_, "Pooling", &Step::name) > 0; }

std::string Modules::transformer_folder() const {
  return listed() && steps_[0].name == "Transformer" ? steps_[0].folder : "";
}

void Modules::read(const ModelFiles& files, bool scores, Declared& declared) const {
  if (!listed()) {
    if (!scores) read_pooling(files, "1_Pooling", declared);
    return;
  }
  const std::string& first = steps_[0].name;
  if (first != "Transformer" && first != "Pooling") {
    throw cannot_follow("modules.json", fmt::format("the module `{:.80}`", first));
  }
  declared.normalize = false;
  bool pooled = false;
  for (const auto& [name, folder] : std::span(steps_).subspan(first == "Transformer" ? 1 : 0)) {
    if (name == "Dropout") continue;  // It acts only in training.
    try {
      if (scores) throw not_in_graph(name, "");
      read_step(files, name, folder, pooled, declared);
    } catch (const Error& error) {
      if (!declared.unusable) declared.unusable = error;
    }
    pooled = pooled || name == "Pooling";
  }
}

}  // namespace ortune
