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
      "export it with `ortune convert MODEL -o DIR`, which puts an embedder's modules there"};
}

/// For a module after the transformer, on the way to one vector or its score.
void read_step(const ModelFiles& files, const std::string& name, const std::string& folder,
               bool pooled, bool scores, Declared& declared) {
  if (name == "Pooling" && !pooled) {
    read_pooling(files, folder, declared);
    return;
  }
  // A graph that holds these modules gives vectors of unit length only if `Normalize` is last.
  const bool normalized = std::exchange(declared.normalize, false) == true;
  if (name != "Normalize" && name != "Dense" && name != "LayerNorm") throw not_in_graph(name, "");
  if (!pooled) throw not_in_graph(name, " before pooling");
  if (name == "Normalize") {
    read_normalize(files, folder);
    declared.normalize = true;
    return;
  }
  if (normalized) throw not_in_graph(name, " after normalising");
  declared.layers.push_back(name == "Dense" ? read_dense(files, folder, scores)
                                            : read_layer_norm(files, folder));
}

/// PyLate applies each Dense module to every token, and drops the pooling.
void read_token_step(const ModelFiles& files, const std::string& name, const std::string& folder,
                     Declared& declared) {
  if (name == "Dense" || name == "pylate.models.Dense.Dense") {
    declared.layers.push_back(read_dense(files, folder, false));
  } else if (name != "Pooling" && name != "Normalize") {
    throw not_in_graph(name, "");
  }
}

void read_splade(const ModelFiles& files, const std::string& folder, Head& head) {
  const std::string file = folder + "/config.json";
  with_side_file(files, file, [&](const Json& config) {
    refuse_unknown_keys(config, file,
                        {"pooling_strategy", "activation_function", "embedding_dimension",
                         "word_embedding_dimension", "chunk_size"});
    refuse_other_values(config, file, "pooling_strategy", {"max", "sum"});
    refuse_other_values(config, file, "activation_function", {"relu", "log1p_relu"});
    head.sums = member(config, "pooling_strategy") == "sum";
    head.logarithms = member(config, "activation_function") == "log1p_relu" ? 2 : 1;
  });
}

void read_logit_score(const ModelFiles& files, const std::string& folder, Head& head) {
  const std::string file = folder + "/config.json";
  with_side_file(files, file, [&](const Json& config) {
    refuse_unknown_keys(config, file, {"true_token_id", "false_token_id", "module_input_name"});
    head.tokens = {config.at("true_token_id").get<std::int64_t>()};
    if (const auto other = optional_member<std::int64_t>(config, "false_token_id")) {
      head.tokens.push_back(*other);
    }
  });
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

bool Modules::lists(const ModelFiles& files, std::string_view name) try {
  return Modules(files).has(name);
} catch (const Error&) {
  return false;
}

bool Modules::has(std::string_view name) const {
  return std::ranges::count(steps_, name, &Step::name) > 0;
}

bool Modules::starts_with_transformer() const {
  return listed() && (steps_[0].name == "Transformer" || steps_[0].name == "MLMTransformer");
}

std::string Modules::transformer_folder() const {
  return starts_with_transformer() ? steps_[0].folder : "";
}

void Modules::read(const ModelFiles& files, Gives gives, Declared& declared) const {
  if (!listed()) {
    if (gives == Gives::vector) read_pooling(files, "1_Pooling", declared);
    return;
  }
  if (!starts_with_transformer() && steps_[0].name != "Pooling") {
    throw cannot_follow("modules.json", fmt::format("the module `{:.80}`", steps_[0].name));
  }
  if (gives != Gives::token_vectors) declared.normalize = false;
  const auto after_graph = std::span(steps_).subspan(starts_with_transformer() ? 1 : 0);
  bool pooled = false;
  for (const auto& [name, folder] : after_graph) {
    if (name == "Dropout") continue;  // It acts only in training.
    try {
      if (gives == Gives::vector || gives == Gives::pooled_score) {
        read_step(files, name, folder, pooled, gives == Gives::pooled_score, declared);
      } else if (gives == Gives::token_vectors) {
        read_token_step(files, name, folder, declared);
      } else if (gives == Gives::terms && name == "SpladePooling") {
        read_splade(files, folder, declared.head);
      } else if (gives == Gives::next_token && name == "LogitScore") {
        read_logit_score(files, folder, declared.head);
      } else {
        throw not_in_graph(name, "");
      }
    } catch (const Error& error) {
      if (!declared.unusable) declared.unusable = error;
    }
    pooled = pooled || name == "Pooling";
  }
}

}  // namespace ortune
