#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/strings.h"
#include "media/tokenizer/post_processor.h"
#include "media/tokenizer/tokenizer_file.h"
#include "models/known_keys.h"

namespace ortune {
namespace {

constexpr const char* kSettingsFile = "tokenizer_config.json";

/// The classes that configure their normaliser from `do_lower_case` and similar keys.
constexpr std::array kBertClasses = {"bert",
                                     "convbert",
                                     "distilbert",
                                     "dprcontextencoder",
                                     "dprquestionencoder",
                                     "dprreader",
                                     "electra",
                                     "funnel",
                                     "layoutlm",
                                     "layoutlmv2",
                                     "lxmert",
                                     "mobilebert",
                                     "mpnet",
                                     "realm",
                                     "retribert",
                                     "splinter",
                                     "squeezebert"};

/// A class that makes its template by `add_bos_token` and `add_eos_token`, with its defaults.
struct TemplateDefaults {
  std::string_view family;
  bool adds_bos;
  const char* bos;
  const char* eos;
};
constexpr auto kTemplateDefaults = std::to_array<TemplateDefaults>({
    {"llama", true, "<s>", "</s>"},
    {"codellama", true, "<s>", "</s>"},
    {"gemma", true, "<bos>", "<eos>"},
    {"cohere", true, "<BOS_TOKEN>", "<|END_OF_TURN_TOKEN|>"},
    {"gpt_neox", false, "<|endoftext|>", "<|endoftext|>"},
    {"gptneox", false, "<|endoftext|>", "<|endoftext|>"},
    {"", false, "<s>", "</s>"},
});

/// `bert` for `BertTokenizerFast`, and for that type of model; empty if the files name neither.
std::string family_of(const Json& settings) {
  const std::string name = optional_member<std::string>(settings, "tokenizer_class").value_or("");
  if (name == "mistral" || name == "mixtral") return "llama";
  return name.starts_with("gemma") ? "gemma" : ascii_lower(name.substr(0, name.find("Tokenizer")));
}

/// A token is written as its text, or as an object with its flags.
std::string content_of(const Json& token) {
  return (token.is_object() ? token.at("content") : token).get<std::string>();
}

/// Whether a part of tokenizer.json, or a step of it, puts SentencePiece's space before a text.
bool prepends_space(const Json& part) {
  if (member(part, "type") == "Prepend") return true;
  if (member(part, "type") == "Metaspace") {
    return member(part, "prepend_scheme") != "never" && member(part, "add_prefix_space") != false;
  }
  return std::ranges::any_of(member(part, "normalizers"), prepends_space) ||
         std::ranges::any_of(member(part, "pretokenizers"), prepends_space);
}

class SettingsApplier {
 public:
  SettingsApplier(const Json& settings, TokenizerFile& file)
      : settings_(settings),
        config_(file.config),
        vocabulary_(file.vocabulary),
        family_(family_of(settings)),
        // transformers 5, which writes `backend`, saves only what tokenizer.json does not say.
        has_defaults_(!family_.empty() && !settings.contains("backend")) {}

  void run() {
    refuse_unknown_code();
    set_truncation();
    set_normalizer();
    set_prefix_space();
    add_listed_tokens();
    add_special_tokens();
    set_template();
    if (flag("split_special_tokens").value_or(false)) config_["split_special_tokens"] = true;
  }

 private:
  [[nodiscard]] std::optional<bool> flag(const char* key) const {
    return optional_member<bool>(settings_, key);
  }

  void refuse_unknown_code() const {
    // These two split words with a dictionary that tokenizer.json cannot describe.
    if (family_ == "roformer" || family_ == "bertjapanese") {
      refuse_other_values(settings_, kSettingsFile, "tokenizer_class", {});
    }
    if (!member(settings_, "auto_map").empty()) {
      throw cannot_follow(kSettingsFile, "a tokenizer with code of its own (`auto_map`)");
    }
    refuse_other_values(settings_, kSettingsFile, "fix_mistral_regex", {false});
  }

  void set_truncation() {
    refuse_other_values(settings_, kSettingsFile, "truncation_side", {"left", "right"});
    const Json& side = member(settings_, "truncation_side");
    const bool left = member(member(config_, "truncation"), "direction") == "Left";
    if (side == (left ? "right" : "left")) {
      config_["truncation"]["direction"] = left ? "Right" : "Left";
    }
  }

  void set_normalizer() {
    const bool applies = family_.empty() || std::ranges::count(kBertClasses, family_) > 0;
    if (!applies || member(member(config_, "normalizer"), "type") != "BertNormalizer") return;
    Json& normalizer = config_["normalizer"];
    const auto set = [&](const char* target, const char* key, const Json& usual) {
      if (!settings_.contains(key) && !has_defaults_) return;
      const Json value = settings_.value(key, usual);
      if (member(normalizer, target) != value) normalizer[target] = value;
    };
    set("lowercase", "do_lower_case", true);
    set("strip_accents", "strip_accents", nullptr);
    set("handle_chinese_chars", "tokenize_chinese_chars", true);
  }

  void set_prefix_space() {
    const auto wanted = flag("add_prefix_space");
    if (member(member(config_, "pre_tokenizer"), "type") == "ByteLevel") {
      if (wanted || has_defaults_) {
        config_["pre_tokenizer"]["add_prefix_space"] = wanted.value_or(false);
      }
    } else if (family_ == "llama" || family_ == "t5") {
      // For a different value, these classes would rebuild the tokenizer from SentencePiece's file.
      refuse_other_values(settings_, kSettingsFile, "add_prefix_space",
                          {prepends_space(member(config_, "normalizer")) ||
                           prepends_space(member(config_, "pre_tokenizer"))});
    }
  }

  /// The entry of `added_tokens` for a text, and whether it had to be made.
  std::pair<Json*, bool> entry_for(const std::string& content) {
    Json& tokens = config_["added_tokens"];
    for (; indexed_ < tokens.size(); ++indexed_) {
      places_.emplace(content_of(tokens[indexed_]), indexed_);
    }
    if (const auto found = places_.find(content); found != places_.end()) {
      return {&tokens[found->second], false};
    }
    return {&tokens.emplace_back(Json{{"content", content}, {"normalized", true}}), true};
  }

  static void set_flags(const Json& token, Json& entry) {
    for (const char* key : {"single_word", "lstrip", "rstrip", "normalized", "special"}) {
      const auto value = optional_member<bool>(token, key);
      if (value && *value != entry.value(key, false)) entry[key] = *value;
    }
  }

  /// In the order of their ids, since each new one takes the next that is free.
  void add_listed_tokens() {
    std::map<std::int64_t, Json> by_id;
    for (const auto& [id, token] : member(settings_, "added_tokens_decoder").items()) {
      by_id[parse_integer<std::int64_t>(id).value_or(0)] = token;
    }
    for (const auto& [content, id] : member(settings_, "added_tokens_file").items()) {
      by_id[id.get<std::int64_t>()] = content;
    }
    for (const auto& [id, token] : by_id) set_flags(token, *entry_for(content_of(token)).first);
  }

  void add_special_token(const Json& token) {
    if (token.is_null()) return;
    const auto [entry, made] = entry_for(content_of(token));
    if (!made) return;
    entry->update({{"normalized", false}, {"special", true}});
    set_flags(token, *entry);
  }

  void add_special_tokens() {
    for (const char* key : {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token",
                            "cls_token", "mask_token"}) {
      add_special_token(member(settings_, key));
    }
    for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
      for (const Json& token : member(settings_, key)) add_special_token(token);
    }
  }

  /// A token's id as Tokenizer assigns it: an added token outside the vocabulary takes the next
  /// one.
  [[nodiscard]] std::size_t id_of(const std::string& content) const {
    if (const auto id = vocabulary_.find(content)) return static_cast<std::size_t>(*id);
    std::size_t next = vocabulary_.size();
    for (const Json& token : member(config_, "added_tokens")) {
      const std::string text = content_of(token);
      if (text == content) return next;
      if (!text.empty() && !vocabulary_.find(text)) ++next;
    }
    throw cannot_follow(kSettingsFile, fmt::format("an unknown special token `{:.40}`", content));
  }

  void set_template() {
    const auto* defaults = std::ranges::find(kTemplateDefaults, family_, &TemplateDefaults::family);
    const auto bos = flag("add_bos_token");
    const auto eos = flag("add_eos_token");
    if (defaults == kTemplateDefaults.end() || (!bos && !eos && !has_defaults_)) return;
    Json made{{"type", "TemplateProcessing"}};
    const auto add = [&](const char* kind, const char* first, const char* second) {
      made["single"].push_back({{kind, {{"id", first}, {"type_id", 0U}}}});
      made["second"].push_back({{kind, {{"id", second}, {"type_id", 1U}}}});
    };
    const auto add_token = [&](const char* key, const char* usual) {
      made["special_tokens"][key]["ids"].push_back(
          id_of(content_of(settings_.value(key, Json(usual)))));
      add("SpecialToken", key, key);
    };
    if (bos.value_or(defaults->adds_bos)) add_token("bos_token", defaults->bos);
    add("Sequence", "A", "B");
    if (eos.value_or(false)) add_token("eos_token", defaults->eos);
    Json pair = made.at("single");
    pair.insert(pair.end(), made.at("second").begin(), made.at("second").end());
    made["pair"] = pair;
    if (PostProcessor(made) != PostProcessor(member(config_, "post_processor"))) {
      config_["post_processor"] = made;
    }
  }

  const Json& settings_;
  Json& config_;
  const Vocabulary& vocabulary_;
  std::string family_;
  bool has_defaults_;  ///< What the settings leave out takes the class's default.
  std::map<std::string, std::size_t> places_;  ///< Indices of the first `indexed_` added tokens.
  std::size_t indexed_ = 0;
};

}  // namespace

void apply_settings(const Json& settings, TokenizerFile& file) {
  if (settings.is_null()) return;
  try {
    SettingsApplier(settings, file).run();
  } catch (const Json::exception& error) {
    throw Error(ErrorCode::invalid_model,
                "this model's `tokenizer_config.json` and `tokenizer.json` do not fit together",
                explain(error), "restore both files from where the model came from");
  }
}

}  // namespace ortune
