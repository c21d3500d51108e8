#include "tasks/text/declared.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "models/side_files.h"

namespace ortune {
namespace {

/// A positive length. `transformers` writes 1e30 for none.
std::optional<int> length_member(const Json& config, std::string_view key) {
  const double length = optional_member<double>(config, key).value_or(0);
  return length >= 1 && length <= 1e7 ? std::optional(static_cast<int>(length)) : std::nullopt;
}

std::string pooling_of(const Json& config) {
  const Json& named = member(config, "pooling_mode");
  if (named.is_string()) return named;
  std::vector<std::string> modes;
  if (named.is_array()) modes = named;
  constexpr auto kSwitches = std::to_array<std::pair<const char*, const char*>>({
      {"pooling_mode_cls_token", "cls"},
      {"pooling_mode_max_tokens", "max"},
      {"pooling_mode_mean_tokens", "mean"},
      {"pooling_mode_mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
      {"pooling_mode_weightedmean_tokens", "weightedmean"},
      {"pooling_mode_lasttoken", "lasttoken"},
  });
  for (const auto& [key, mode] : kSwitches) {
    if (optional_member<bool>(config, key).value_or(false)) modes.emplace_back(mode);
  }
  return fmt::to_string(fmt::join(modes, "+"));
}

int first_position_of(const Json& config) {
  // These families count positions from after the padding id, so the rows up to it go unused.
  constexpr std::array kOffset = {
      "camembert", "data2vec-text",        "ibert",       "longformer",     "luke", "mpnet",
      "roberta",   "roberta-prelayernorm", "xlm-roberta", "xlm-roberta-xl", "xmod"};
  if (std::ranges::count(kOffset, member(config, "model_type")) == 0) return 0;
  const double padding_id = optional_member<double>(config, "pad_token_id").value_or(1);
  if (padding_id < 0 || padding_id > 1e7) reject_json("`pad_token_id` is not an id");
  return static_cast<int>(padding_id) + 1;
}

std::optional<int> positions_of(const Json& config) {
  const Json& kind = member(config, "position_embedding_type");
  const auto positions = length_member(config, "max_position_embeddings");
  if (!positions || (!kind.is_null() && kind != "absolute")) return std::nullopt;
  return *positions - first_position_of(config);
}

std::optional<int> tokenizer_limit_of(const ModelFiles& files) {
  return with_side_file(files, "tokenizer_config.json", [](const Json& config) {
    return length_member(config, "model_max_length");
  });
}

void add_module(const ModelFiles& files, const std::string& name, const std::string& folder,
                Declared& declared) try {
  if (name != "Dense" || declared.normalize == true) {
    throw Error(ErrorCode::unsupported, "cannot make this model's embeddings",
                fmt::format("they pass through a `{}` module{}, which is not in the graph", name,
                            name == "Dense" ? " after normalising" : ""),
                "export with `optimum-cli export onnx --library-name sentence_transformers`, which "
                "includes it");
  }
  declared.dense.emplace_back(files, folder);
} catch (const Error& error) {
  declared.unusable = error;
}

void read_prompts(const Json& config, Declared& declared) {
  const Json& prompts = member(config, "prompts");
  if (const auto name = optional_member<std::string>(config, "default_prompt_name")) {
    for (const TextKind kind : {TextKind::plain, TextKind::query, TextKind::document}) {
      declared.prompts[kind] = prompts.at(*name);
    }
  }
  // The later of two for one kind wins. sentence-transformers writes empty ones where there are
  // none.
  for (const auto& [name, kind] :
       std::to_array<std::pair<const char*, TextKind>>({{"query", TextKind::query},
                                                        {"corpus", TextKind::document},
                                                        {"passage", TextKind::document},
                                                        {"document", TextKind::document}})) {
    if (const std::string prompt = optional_member<std::string>(prompts, name).value_or("");
        !prompt.empty()) {
      declared.prompts[kind] = prompt;
    }
  }
}

void read_modules(const ModelFiles& files, Declared& declared) {
  std::string pooling_folder = "1_Pooling";
  with_side_file(files, "modules.json", [&](const Json& modules) {
    if (modules.is_null()) return;
    declared.normalize = false;
    declared.dense.clear();
    for (const Json& module : modules) {
      const std::string type = module.at("type");
      const std::string name = type.substr(type.rfind('.') + 1);
      if (name == "Pooling") {
        pooling_folder = module.at("path");
      } else if (name == "Normalize") {
        declared.normalize = true;
      } else if (name != "Transformer") {
        add_module(files, name, module.at("path"), declared);
      }
    }
  });
  with_side_file(files, pooling_folder + "/config.json", [&](const Json& config) {
    declared.pooling = pooling_of(config);
    declared.pools_prompt =
        optional_member<bool>(config, "include_prompt").value_or(declared.pools_prompt);
  });
}

void read_sentence_files(const ModelFiles& files, Declared& declared) {
  read_modules(files, declared);
  with_side_file(files, "sentence_bert_config.json", [&](const Json& config) {
    declared.max_tokens = length_member(config, "max_seq_length");
    declared.lowercase = optional_member<bool>(config, "do_lower_case").value_or(false);
  });
  with_side_file(files, "config_sentence_transformers.json",
                 [&](const Json& config) { read_prompts(config, declared); });
  // Newer releases of sentence-transformers keep the length with the tokenizer.
  if (!declared.max_tokens && declared.normalize) declared.max_tokens = tokenizer_limit_of(files);
}

}  // namespace

Declared read_declared(const ModelFiles& files) {
  Declared declared{.tokenizer_limit = tokenizer_limit_of(files),
                    .positions = with_side_file(files, "config.json", positions_of),
                    .first_position = with_side_file(files, "config.json", first_position_of)};
  read_sentence_files(files, declared);
  if (files.source.folder.empty()) return declared;

  Declared source = declared;
  read_sentence_files({.name = "hf:" + files.source.name, .folders = {files.source.folder}},
                      source);
  // Whatever the export does declare comes first.
  if (!declared.pooling.empty()) source.pooling = declared.pooling;
  if (declared.max_tokens) source.max_tokens = declared.max_tokens;
  source.lowercase |= declared.lowercase;
  return source;
}

}  // namespace ortune
