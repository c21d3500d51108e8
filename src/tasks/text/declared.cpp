#include "tasks/text/declared.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "models/known_keys.h"
#include "models/layout.h"
#include "models/side_files.h"
#include "tasks/text/modules.h"
#include "tasks/towers.h"

namespace ortune {
namespace {

constexpr const char* kModelSettings = "config_sentence_transformers.json";

bool is_score(Gives gives) { return gives >= Gives::logit; }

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

void check_output(const Json& config, const std::string& file, Gives gives,
                  Declared& declared) try {
  std::array names{"feature-extraction", "last_hidden_state", "token_embeddings"};
  if (gives == Gives::terms) names = {"fill-mask", "logits", "token_embeddings"};
  if (gives == Gives::logit) names = {"sequence-classification", "logits", "scores"};
  if (gives == Gives::next_token) names = {"text-generation", "logits", "causal_logits"};
  const Json& text = member(member(config, "modality_config"), "text");
  refuse_other_values(config, file, "transformer_task", {names[0]});
  refuse_other_values(text, file, "method", {"forward"});
  refuse_other_values(text, file, "method_output_name", {names[1]});
  refuse_other_values(config, file, "module_output_name", {names[2]});
} catch (const Error& error) {
  declared.unusable = error;
}

void read_transformer(const Json& config, const std::string& file, Gives gives,
                      Declared& declared) {
  refuse_unknown_keys(config, file,
                      {"max_seq_length", "do_lower_case", "query_length", "document_length",
                       "transformer_task", "modality_config", "module_output_name",
                       "processing_kwargs", "unpad_inputs", "backend", "model_args", "model_kwargs",
                       "config_args", "config_kwargs", "tokenizer_args", "processor_kwargs"});
  declared.templated = declared.templated || member(config, "modality_config").contains("message");
  if (declared.templated && !is_score(gives)) {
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

void read_model_settings(Json config, Gives gives, Declared& declared) {
  const char* type = is_score(gives) ? "CrossEncoder" : "SentenceTransformer";
  if (gives == Gives::terms) type = "SparseEncoder";
  if (gives == Gives::token_vectors && config.is_object()) {
    // LateInteraction reads these.
    for (const char* key :
         {"model_type", "query_prefix", "document_prefix", "query_length", "document_length",
          "do_query_expansion", "attend_to_expansion_tokens", "skiplist_words"}) {
      config.erase(key);
    }
  }
  refuse_other_values(config, kModelSettings, "model_type", {type});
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
  return !modules.has("Pooling") || with_side_file(files, kModelSettings, [](const Json& config) {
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
    // A model of two towers has a section for each.
    read_positions(config.contains("text_config") ? config.at("text_config") : config, declared);
    read_adapters(config, declared);
    declared.hidden_size =
        static_cast<std::size_t>(length_member(config, "hidden_size").value_or(0));
    declared.model_type = optional_member<std::string>(config, "model_type").value_or("");
    if (const Json& id = member(config, "pad_token_id"); id.is_number_unsigned()) {
      declared.padding_id = id;
    }
  });
  declared.fills_texts = is_siglip(files);
  if (declared.fills_texts) {
    constexpr int kTrainedLength = 64;  // transformers leaves a default out of config.json.
    declared.max_tokens = declared.positions = declared.positions.value_or(kTrainedLength);
  }
  return declared;
}

/// It must come last: PyLate saves the length of its last call as the transformer's.
void read_late_interaction(const ModelFiles& files, std::optional<int> tokenizers_limit,
                           Declared& declared) {
  const auto& late = declared.late = LateInteraction::read(files);
  if (!late) return;
  declared.lowercase = declared.lowercase || late->lowercases;
  declared.max_tokens = late->longest_document ? late->longest_document : tokenizers_limit;
  declared.tokens_by_kind.clear();
  if (late->longest_query) declared.tokens_by_kind[TextKind::query] = *late->longest_query;
}

Declared read_from(const ModelFiles& files, Gives gives) {
  Declared declared = read_tokenizing(files);
  const std::optional<int> tokenizers_limit = declared.max_tokens;
  const Modules modules(files);
  if (is_score(gives)) {
    declared.activation = activation_of(files);
    const Json& own = member(declared.tokenizer, "chat_template");
    declared.chat_template =
        files.read("chat_template.jinja").value_or(own.is_string() ? own.get<std::string>() : "");
    declared.templated = (!own.empty() || !declared.chat_template.empty()) && !modules.listed();
    if (!is_saved_cross_encoder(files, modules)) return declared;
  }
  with_side_file(files, kModelSettings,
                 [&](const Json& config) { read_model_settings(config, gives, declared); });
  const std::string file = transformer_file(files, modules.transformer_folder());
  with_side_file(files, file, [&](const Json& config) {
    read_transformer(config, file, gives, declared);
    check_output(config, file, gives, declared);
  });
  modules.read(files, gives, declared);
  if (gives == Gives::token_vectors) read_late_interaction(files, tokenizers_limit, declared);
  return declared;
}

}  // namespace

ModelFiles with_source(const Model& model, bool needed) {
  ModelFiles both = ModelAccess::side_files(model);
  if (const auto source = both.source_files(needed)) {
    both.folders.insert(both.folders.end(), source->folders.begin(), source->folders.end());
  }
  return both;
}

std::optional<int> length_member(const Json& config, std::string_view key) {
  const double length = optional_member<double>(config, key).value_or(0);
  return length >= 1 && length <= 1e7 ? std::optional(static_cast<int>(length)) : std::nullopt;
}

std::string special_token(const Json& settings, std::initializer_list<const char*> keys,
                          const char* otherwise) {
  for (const char* key : keys) {
    const Json& given = member(settings, key);
    const Json& token = given.is_object() ? member(given, "content") : given;
    if (token.is_string()) return token;
  }
  return otherwise;
}

Declared read_declared(const Model& model, Gives gives) {
  return read_from(with_source(model, true), gives);
}

Declared read_transformers_files(const Model& model) {
  return read_tokenizing(with_source(model, true));
}

}  // namespace ortune
