#include "tasks/speech/speech_spec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/strings.h"
#include "models/side_files.h"

namespace ortune {
namespace {

/// Models of English only have one token fewer, and none for the task or the language.
constexpr std::size_t kMultilingualVocabulary = 51'865;

std::size_t size_member(const Json& config, const char* key, std::int64_t least,
                        std::int64_t most) {
  const auto value = optional_member<std::int64_t>(config, key);
  if (!value || *value < least || *value > most) {
    reject_json(fmt::format("`{}` must be from {} to {}", key, least, most));
  }
  return static_cast<std::size_t>(*value);
}

DecoderShape read_shape(const Json& config) {
  const std::size_t heads = size_member(config, "decoder_attention_heads", 1, 256);
  return {.layers = size_member(config, "decoder_layers", 1, 256),
          .heads = heads,
          .head_size = size_member(config, "d_model", 1, 1 << 14) / heads,
          .audio_positions = size_member(config, "max_source_positions", 50, 1 << 14),
          .text_positions = size_member(config, "max_target_positions", 8, 1 << 14),
          .vocabulary = size_member(config, "vocab_size", 1, 1 << 20)};
}

Tokenizer read_tokenizer(const ModelFiles& files) {
  if (const auto text = files.read_checked("tokenizer.json")) {
    return Tokenizer::parse(*text, false, files.memos);
  }
  throw Error(ErrorCode::invalid_model, fmt::format("`{}` has no tokenizer", files.name),
              "there is no tokenizer.json beside its graphs",
              "copy it from the model that was exported");
}

void read_special_tokens(SpeechSpec& spec, bool multilingual) {
  const auto require = [&](const std::string& text) {
    const auto id = spec.tokenizer.find(text);
    if (id && *id > 0 && std::cmp_less(*id, spec.shape.vocabulary)) return *id;
    throw Error(ErrorCode::invalid_model,
                fmt::format("the tokenizer of `{}` is not Whisper's", spec.modules.encoder.name()),
                fmt::format("it has no token `{}` that the decoder knows", text),
                "copy tokenizer.json from the model that was exported");
  };
  SpeechTokens& tokens = spec.tokens;
  tokens.end = require("<|endoftext|>");
  tokens.start = require("<|startoftranscript|>");
  tokens.task = require(spec.options.translate ? "<|translate|>" : "<|transcribe|>");
  tokens.no_timestamps = require("<|notimestamps|>");
  tokens.no_speech = tokens.no_timestamps - 1;  // It has had two names.
  const Token after_languages = multilingual ? require("<|translate|>") : 0;
  for (Token id = tokens.start + 1; id < after_languages; ++id) {
    const std::string text = spec.tokenizer.decode({&id, 1}, SpecialTokens::keep);
    if (text.starts_with("<|") && text.ends_with("|>")) {
      tokens.languages[id] = text.substr(2, text.size() - 4);
    }
  }
}

/// Older exports keep these in config.json.
void read_rules(SpeechSpec& spec, const Json& config) {
  const auto read_list = [&](const char* key, std::vector<Token>& list) {
    list = optional_member<std::vector<Token>>(config, key).value_or(list);
    std::erase_if(list,
                  [&](Token id) { return id < 0 || !std::cmp_less(id, spec.shape.vocabulary); });
  };
  read_list("suppress_tokens", spec.tokens.suppressed);
  read_list("begin_suppress_tokens", spec.tokens.suppressed_first);
  if (!member(config, "max_initial_timestamp_index").is_null()) {
    spec.tokens.latest_first_tick =
        static_cast<Token>(size_member(config, "max_initial_timestamp_index", 0, 1 << 14));
  }
}

std::optional<Token> choose_language(const SpeechSpec& spec, const std::string& given) {
  // The region of `pt-BR` or `en_GB` means nothing to the model.
  const std::string code = ascii_lower(given.substr(0, given.find_first_of("-_")));
  const auto& languages = spec.tokens.languages;
  const bool detect = given.empty() || code == "auto";
  if (languages.empty() && (spec.options.translate || (!detect && code != "en"))) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("`{}` knows only English", spec.modules.encoder.name()),
                "it can neither translate nor transcribe another language",
                "use a model whose name does not end in `.en`");
  }
  if (detect || languages.empty()) return std::nullopt;
  std::vector<std::string> codes;
  for (const auto& [token, each] : languages) {
    if (each == code) return token;
    codes.push_back(each);
  }
  std::ranges::sort(codes);
  throw Error(ErrorCode::invalid_argument, fmt::format("there is no language `{}`", given),
              "a language is given by its code, such as `en`",
              fmt::format("use `auto`, or one of {}", fmt::join(codes, " ")));
}

}  // namespace

SpeechSpec SpeechSpec::read(const Context& context, const Model& model,
                            const TranscribeOptions& options) {
  if ((options.pause && !(options.pause->count() > 0)) || options.clips.value_or(1) < 1) {
    throw Error(ErrorCode::invalid_argument, "a speech option is out of range",
                "`pause` and `clips` must be above zero", "raise it, or leave it out");
  }
  const SpeechModules modules = SpeechModules::open(context, model, options.decoder);
  const ModelFiles& files = ModelAccess::files(model);
  SpeechSpec spec = with_side_file(files, "config.json", [&](const Json& config) {
    const DecoderShape shape = read_shape(config);
    const std::size_t frames = shape.audio_positions * SpeechTokens::kTick / LogMel::kHop;
    SpeechSpec made{modules, options, read_tokenizer(files),
                    LogMel(size_member(config, "num_mel_bins", 8, 1024), frames), shape};
    read_rules(made, config);
    return made;
  });
  with_side_file(files, "generation_config.json", [&](const Json& config) {
    read_rules(spec, config);
    read_special_tokens(spec, optional_member<bool>(config, "is_multilingual")
                                  .value_or(spec.shape.vocabulary >= kMultilingualVocabulary));
  });
  with_side_file(files, "preprocessor_config.json", [](const Json& config) {
    for (const auto& [key, usual] :
         {std::pair("sampling_rate", kSampleRate), {"n_fft", 400}, {"hop_length", 160}}) {
      if (optional_member<int>(config, key).value_or(usual) != usual) {
        reject_json(fmt::format("`{}` is not Whisper's {}", key, usual));
      }
    }
  });
  spec.language = spec.language_named(options.language);
  return spec;
}

std::optional<Token> SpeechSpec::language_named(const std::string& code) const {
  return choose_language(*this, code);
}

TaskKey SpeechSpec::key() const {
  TaskKey key{kTranscribeTask, {{"decoder", modules.decoder.digest()}}};
  if (const auto& second = modules.decoder_with_past) {
    key.options["decoder_with_past"] = second->digest();
  }
  if (options.decoder_session && !options.decoder_session->providers.empty()) {
    key.options["decoder_providers"] =
        fmt::to_string(fmt::join(options.decoder_session->providers, " "));
  }
  return key;
}

std::vector<Token> SpeechSpec::prompt(Token spoken, bool timestamps) const {
  std::vector<Token> prompt{tokens.start};
  if (!tokens.languages.empty()) prompt.insert(prompt.end(), {spoken, tokens.task});
  if (!timestamps) prompt.push_back(tokens.no_timestamps);
  return prompt;
}

}  // namespace ortune
