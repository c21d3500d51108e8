#include "tasks/transcribe/whisper/generation.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "models/side_files.h"
#include "tasks/transcribe/whisper/languages.h"

namespace ortune {
namespace {

/// Keys such as `temperature` and `length_penalty` matter only together with one of these.
void refuse_other_searches(const Json& config, const std::string& file, const std::string& model) {
  const std::vector<std::pair<const char*, Json>> neutral{{"num_beams", 1},
                                                          {"do_sample", false},
                                                          {"penalty_alpha", 0},
                                                          {"guidance_scale", 1},
                                                          {"condition_on_prev_tokens", false},
                                                          {"token_healing", false},
                                                          {"bad_words_ids", {}},
                                                          {"constraints", {}},
                                                          {"dola_layers", {}},
                                                          {"exponential_decay_length_penalty", {}},
                                                          {"force_words_ids", {}},
                                                          {"forced_bos_token_id", {}},
                                                          {"forced_eos_token_id", {}},
                                                          {"max_time", {}},
                                                          {"sequence_bias", {}},
                                                          {"stop_strings", {}},
                                                          {"watermarking_config", {}}};
  for (const auto& [key, usual] : neutral) {
    const Json& value = member(config, key);
    if (value.empty() || value == usual) continue;
    throw Error(ErrorCode::unsupported, fmt::format("cannot decode as `{}` declares", model),
                fmt::format("its {} sets `{}`, which ortune does not have", file, key),
                "pass `--greedy` to go without it; the words may then differ from transformers'");
  }
}

void check_token_ids(const Json& config, const SpeechTokens& tokens) {
  for (const auto& [key, id] : {std::pair("decoder_start_token_id", tokens.start),
                                {"eos_token_id", tokens.end},
                                {"no_timestamps_token_id", tokens.no_timestamps}}) {
    const Json& value = member(config, key);
    if (value.is_null() || value == id || value == Json::array({id})) continue;
    reject_json(fmt::format("`{}` is not the tokenizer's, which is {}", key, id));
  }
}

std::optional<std::size_t> count_member(const Json& config, const char* key) {
  const auto value = optional_member<std::int64_t>(config, key);
  if (value && (*value < 0 || *value > 1 << 20)) {
    reject_json(fmt::format("`{}` is out of range", key));
  }
  return value;
}

void read_rules(const Json& config, SpeechSpec& spec) {
  SpeechRules& rules = spec.rules;
  const auto read_list = [&](const char* key) {
    auto list = optional_member<std::vector<Token>>(config, key).value_or(std::vector<Token>());
    std::erase_if(list,
                  [&](Token id) { return id < 0 || !std::cmp_less(id, spec.shape.vocabulary); });
    return list;
  };
  rules.suppressed = read_list("suppress_tokens");
  rules.suppressed_first = read_list("begin_suppress_tokens");
  rules.latest_first_tick = count_member(config, "max_initial_timestamp_index");
  rules.timestamps = optional_member<bool>(config, "return_timestamps").value_or(false);
  rules.repetition_penalty = optional_member<float>(config, "repetition_penalty").value_or(1);
  if (!(rules.repetition_penalty > 0)) reject_json("`repetition_penalty` must be above zero");
  rules.unrepeated_run = count_member(config, "no_repeat_ngram_size").value_or(0);
  rules.min_length = count_member(config, "min_length").value_or(0);
  rules.min_new_tokens = count_member(config, "min_new_tokens").value_or(0);
  rules.max_length = count_member(config, "max_length");
  rules.max_new_tokens = count_member(config, "max_new_tokens");
  rules.no_speech_probability =
      optional_member<double>(config, "no_speech_threshold").value_or(rules.no_speech_probability);
  rules.least_log_probability =
      optional_member<double>(config, "logprob_threshold").value_or(rules.least_log_probability);
  rules.most_compression = optional_member<double>(config, "compression_ratio_threshold")
                               .value_or(rules.most_compression);
}

/// With none listed, Whisper's reference takes all heads of the later half of the layers.
void read_alignment_heads(const Json& config, SpeechSpec& spec) {
  const DecoderShape& shape = spec.shape;
  auto& heads = spec.rules.alignment_heads;
  if (const Json& listed = member(config, "alignment_heads"); !listed.is_null()) {
    listed.get_to(heads);
  }
  // A distilled model may list those of its teacher.
  const auto is_there = [&](const auto& head) {
    return head.first < shape.layers && head.second < shape.heads;
  };
  if (!heads.empty() && std::ranges::all_of(heads, is_there)) return;
  heads.clear();
  for (std::size_t layer = shape.layers / 2; layer < shape.layers; ++layer) {
    for (std::size_t head = 0; head < shape.heads; ++head) heads.emplace_back(layer, head);
  }
}

/// A fine-tune may list only the languages that it is to choose among.
void read_detected_languages(const Json& config, SpeechSpec& spec) {
  const Json& listed = member(config, "lang_to_id");
  for (const auto& [token, code] : spec.tokens.languages) {
    if (listed.empty() || listed.contains(fmt::format("<|{}|>", code))) {
      spec.rules.detected.push_back(token);
    }
  }
  if (spec.rules.detected.empty()) reject_json("`lang_to_id` has none of the model's languages");
}

/// The older way to pin the language and the task: pairs of a position and a token or null.
void read_forced_ids(const Json& forced, SpeechSpec& spec) {
  SpeechTokens& tokens = spec.tokens;
  for (const Json& pair : forced) {
    if (pair.at(1).is_null()) continue;
    const Token token = pair.at(1);
    if (tokens.languages.contains(token)) {
      spec.declared_language = token;
    } else if (token == tokens.translate) {
      tokens.task = token;
    } else if (token != tokens.transcribe && token != tokens.no_timestamps) {
      reject_json(fmt::format("`forced_decoder_ids` has {}, which is no language or task", token));
    }
  }
}

void read_prompt(const Json& config, const Json& older_forced_ids, SpeechSpec& spec) {
  SpeechTokens& tokens = spec.tokens;
  const auto task = optional_member<std::string>(config, "task");
  if (task && task != "transcribe" && task != "translate") {
    reject_json("`task` is neither `transcribe` nor `translate`");
  }
  tokens.task = task == "translate" ? tokens.translate : tokens.transcribe;

  const Json& language = member(config, "language");
  if (!language.is_null()) {
    const std::string given = language.is_array() && language.size() == 1 ? language[0] : language;
    spec.declared_language = tokens.language_of(language_code(given));
    if (!spec.declared_language) reject_json(fmt::format("`language` cannot be `{}`", given));
  } else if (!task && !spec.options.translate) {
    const Json& forced = member(config, "forced_decoder_ids");
    read_forced_ids(forced.is_null() ? older_forced_ids : forced, spec);
  }
}

}  // namespace

void read_generation(const ModelFiles& files, SpeechSpec& spec) {
  const Json older =
      with_side_file(files, "config.json", [](const Json& config) { return config; });
  const std::string file =
      files.read("generation_config.json") ? "generation_config.json" : "config.json";
  with_side_file(files, file, [&](Json config) {
    // One that transformers wrote unasked gives way to config.json.
    if (member(config, "_from_model_config") == true) {
      for (const auto& [key, value] : older.items()) {
        if (!value.is_null()) config[key] = value;
      }
    }
    if (!spec.options.greedy) refuse_other_searches(config, file, files.name);
    check_token_ids(config, spec.tokens);
    read_rules(config, spec);
    read_alignment_heads(config, spec);
    if (spec.tokens.languages.empty()) return;
    read_detected_languages(config, spec);
    read_prompt(config, member(older, "forced_decoder_ids"), spec);
  });
}

}  // namespace ortune
