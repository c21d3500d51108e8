#include "tasks/text/declared.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "models/known_keys.h"
#include "models/layout.h"
#include "models/side_files.h"
#include "tasks/text/modules.h"

namespace ortune {
namespace {

constexpr const char* kModelSettings = "config_sentence_transformers.json";

/// A positive length. `transformers` writes 1e30 for none.
std::optional<int> length_member(const Json& config, std::string_view key) {
  const double length = optional_member<double>(config, key).value_or(0);
  return length >= 1 && length <= 1e7 ? std::optional(static_cast<int>(length)) : std::nullopt;
}

void read_adapters(const Json& config, Declared& declared) {
  for (const Json& name : member(config, "lora_adaptations")) {
    if (name.is_string()) declared.adapters.push_back(name);
  }
}

void read_positions(const Json& config, Declared& declared) {
  // These families count positions from after the padding id, so the rows up to it go unused.
  constexpr std::array kOffset = {
      "camembert", "data2vec-text",        "ibert",       "longformer",     "luke", "mpnet",
      "roberta",   "roberta-prelayernorm", "xlm-roberta", "xlm-roberta-xl", "xmod"};
  if (std::ranges::count(kOffset, member(config, "model_type")) > 0) {
    const double padding_id = optional_member<double>(config, "pad_token_id").value_or(1);
    if (padding_id < 0 || padding_id > 1e7) reject_json("`pad_token_id` is not an id");
    declared.first_position = static_cast<int>(padding_id) + 1;
  }
  auto positions = length_member(config, "max_position_embeddings");
  if (!positions) positions = length_member(config, "n_positions");
  if (!positions) return;
  declared.max_tokens = std::min(*positions, declared.max_tokens.value_or(*positions));
  const Json& kind = member(config, "position_embedding_type");
  if (kind.is_null() || kind == "absolute") {
    declared.positions = *positions - declared.first_position;
  }
}

/// Older releases of transformers spread these over three files.
Json tokenizer_settings(const ModelFiles& files) {
  const auto object_in = [&](const char* file) {
    return with_side_file(files, file, [](const Json& content) {
      if (!content.is_null() && !content.is_object()) reject_json("it is not a JSON object");
      return content;
    });
  };
  Json settings = object_in("tokenizer_config.json");
  if (settings.is_null()) return settings;
  if (!settings.contains("added_tokens_decoder")) {
    if (const Json special = object_in("special_tokens_map.json"); !special.is_null()) {
      settings.update(special);
    }
    settings["added_tokens_file"] = object_in("added_tokens.json");
  }
  const Json config = object_in("config.json");
  for (const char* key : {"tokenizer_class", "model_type"}) {
    if (member(settings, "tokenizer_class").is_null()) {
      settings["tokenizer_class"] = member(config, key);
    }
  }
  return settings;
}

/// The arguments of the tokenizer's call.
void read_processing(const Json& groups, const std::string& file, Declared& declared) {
  for (const char* group : {"text", "common"}) {
    const Json& call = member(groups, group);
    refuse_unknown_keys(call, file,
                        {"max_length", "padding", "padding_side", "pad_to_multiple_of",
                         "truncation", "add_special_tokens", "return_tensors"});
    refuse_other_values(call, file, "truncation", {true, "longest_first"});
    refuse_other_values(call, file, "add_special_tokens", {true});
    if (const auto length = length_member(call, "max_length")) {
      declared.max_tokens = length;
      declared.tokens_by_kind.clear();
    }
  }
}

void check_output(const Json& config, const std::string& file, bool scores,
                  Declared& declared) try {
  const Json& text = member(member(config, "modality_config"), "text");
  refuse_other_values(config, file, "transformer_task",
                      {scores ? "sequence-classification" : "feature-extraction"});
  refuse_other_values(text, file, "method", {"forward"});
  refuse_other_values(text, file, "method_output_name", {scores ? "logits" : "last_hidden_state"});
  refuse_other_values(config, file, "module_output_name", {scores ? "scores" : "token_embeddings"});
} catch (const Error& error) {
  declared.unusable = error;
}

void read_transformer(const Json& config, const std::string& file, Declared& declared) {
  refuse_unknown_keys(config, file,
                      {"max_seq_length", "do_lower_case", "query_length", "document_length",
                       "transformer_task", "modality_config", "module_output_name",
                       "processing_kwargs", "unpad_inputs", "backend", "model_args", "model_kwargs",
                       "config_args", "config_kwargs", "tokenizer_args", "processor_kwargs"});
  if (member(config, "modality_config").contains("message")) {
    throw cannot_follow(file, "a chat template for its texts (`message` in `modality_config`)");
  }
  for (const char* key : {"model_args", "model_kwargs", "config_args", "config_kwargs"}) {
    refuse_unknown_keys(member(config, key), file,
                        {"trust_remote_code", "dtype", "torch_dtype", "attn_implementation",
                         "add_pooling_layer", "use_cache"});
  }
  declared.lowercase = optional_member<bool>(config, "do_lower_case").value_or(false);
  // Each of the lengths from here on beats those before it.
  if (const auto length = length_member(config, "max_seq_length")) declared.max_tokens = length;
  for (const char* key : {"processor_kwargs", "tokenizer_args"}) {
    const Json& given = member(config, key);
    if (!given.empty()) declared.tokenizer.update(given);
    if (const auto length = length_member(given, "model_max_length")) declared.max_tokens = length;
  }
  for (const TextKind kind : {TextKind::query, TextKind::document}) {
    if (const auto length = length_member(config, fmt::format("{}_length", to_string(kind)))) {
      declared.tokens_by_kind[kind] = *length;
    }
  }
  read_processing(member(config, "processing_kwargs"), file, declared);
}

/// The first releases named this file for the model's family, and kept it in the module's folder.
std::string transformer_file(const ModelFiles& files, const std::string& folder) {
  for (const std::string& place : {folder.empty() ? "" : folder + "/", std::string()}) {
    for (const char* family : kSentenceFamilies) {
      const std::string file = fmt::format("{}sentence_{}_config.json", place, family);
      if (files.has(file)) return file;
    }
  }
  return "sentence_bert_config.json";
}

void read_model_settings(const Json& config, bool scores, Declared& declared) {
  refuse_other_values(config, kModelSettings, "model_type",
                      {scores ? "CrossEncoder" : "SentenceTransformer"});
  refuse_unknown_keys(
      config, kModelSettings,
      {"__version__", "requirements", "model_type", "prompts", "default_prompt_name",
       "similarity_fn_name", "truncate_dim", "activation_fn"});
  declared.prompts = Prompts(config);
  declared.dimensions = length_member(config, "truncate_dim");
  if (!declared.dimensions) refuse_other_values(config, kModelSettings, "truncate_dim", {});
}

/// Releases of sentence-transformers keep it in three places.
Activation activation_of(const ModelFiles& files) {
  const auto newest = with_side_file(files, kModelSettings, [](const Json& config) {
    return optional_member<std::string>(config, "activation_fn");
  });
  if (newest) return Activation::named(*newest, kModelSettings);
  return with_side_file(files, "config.json", [](const Json& config) {
    auto path =
        optional_member<std::string>(member(config, "sentence_transformers"), "activation_fn");
    if (!path) path = optional_member<std::string>(config, "sbert_ce_default_activation_function");
    return Activation::named(path.value_or("Sigmoid"), "config.json");
  });
}

/// Whether sentence-transformers would read the list of modules for a cross-encoder. It leaves
/// aside the files of an embedding model that one was trained from.
bool is_saved_cross_encoder(const ModelFiles& files, const Modules& modules) {
  return !modules.pools() || with_side_file(files, kModelSettings, [](const Json& config) {
    return member(config, "model_type") == "CrossEncoder";
  });
}

Declared read_tokenizing(const ModelFiles& files) {
  Declared declared{.tokenizer = tokenizer_settings(files)};
  declared.max_tokens = with_side_file(files, "tokenizer_config.json", [](const Json& config) {
    const auto length = length_member(config, "model_max_length");
    return length ? length : length_member(config, "max_len");
  });
  with_side_file(files, "config.json", [&](const Json& config) {
    read_positions(config, declared);
    read_adapters(config, declared);
  });
  return declared;
}

Declared read_from(const ModelFiles& files, bool scores) {
  Declared declared = read_tokenizing(files);
  const Modules modules(files);
  if (scores) {
    declared.activation = activation_of(files);
    const bool templated =
        !member(declared.tokenizer, "chat_template").empty() || files.read("chat_template.jinja");
    if (templated && !modules.listed()) {
      throw cannot_follow("tokenizer_config.json", "a chat template for its pairs");
    }
    if (!is_saved_cross_encoder(files, modules)) return declared;
  }
  with_side_file(files, kModelSettings,
                 [&](const Json& config) { read_model_settings(config, scores, declared); });
  const std::string file = transformer_file(files, modules.transformer_folder());
  with_side_file(files, file, [&](const Json& config) {
    read_transformer(config, file, declared);
    check_output(config, file, scores, declared);
  });
  modules.read(files, scores, declared);
  return declared;
}

/// Calls `read` with the files, followed by those of their source model.
template <class Read>
Declared with_source_files(const ModelFiles& files, Read read) {
  const auto source = files.source_files(true);
  if (!source) return read(files);
  ModelFiles both = files;
  both.folders.insert(both.folders.end(), source->folders.begin(), source->folders.end());
  return read(both);
}

}  // namespace

Declared read_declared(const ModelFiles& files, bool scores) {
  return with_source_files(files, [&](const ModelFiles& all) { return read_from(all, scores); });
}

Declared read_transformers_files(const ModelFiles& files) {
  return with_source_files(files, read_tokenizing);
}

}  // namespace ortune
