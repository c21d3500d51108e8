#include "tasks/transcribe/whisper/speech_spec.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/strings.h"
#include "models/side_files.h"
#include "tasks/transcribe/whisper/generation.h"
#include "tasks/transcribe/whisper/languages.h"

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
  tokens.transcribe = tokens.task = require("<|transcribe|>");
  tokens.no_timestamps = require("<|notimestamps|>");
  tokens.no_speech = tokens.no_timestamps - 1;  // It has had two names.
  tokens.translate = multilingual ? require("<|translate|>") : 0;
  for (Token id = tokens.start + 1; id < tokens.translate; ++id) {
    const std::string text = spec.tokenizer.decode({&id, 1}, SpecialTokens::keep);
    if (text.starts_with("<|") && text.ends_with("|>")) {
      tokens.languages[id] = text.substr(2, text.size() - 4);
    }
  }
}

}  // namespace

std::optional<Token> SpeechTokens::language_of(const std::string& code) const {
  for (const auto& [token, each] : languages) {
    if (each == code) return token;
  }
  return std::nullopt;
}

std::vector<std::string> SpeechTokens::language_codes() const {
  std::vector<std::string> codes;
  codes.reserve(languages.size());
  for (const auto& [token, code] : languages) codes.push_back(code);
  if (codes.empty()) codes.emplace_back("en");
  std::ranges::sort(codes);
  return codes;
}

std::string SpeechRules::describe() const {
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {}", detected, suppressed,
                     suppressed_first, nullable(latest_first_tick).dump(), timestamps,
                     repetition_penalty, unrepeated_run, std::pair(min_length, min_new_tokens),
                     Json{nullable(max_length), nullable(max_new_tokens)}.dump(),
                     no_speech_probability, least_log_probability, most_compression, tidies_spaces);
}

SpeechSpec SpeechSpec::read(const SpeechModules& modules, const TranscribeOptions& options) {
  const ModelFiles& files = ModelAccess::files(modules.encoder);
  SpeechSpec spec = with_side_file(files, "config.json", [&](const Json& config) {
    const DecoderShape shape = read_shape(config);
    const std::size_t frames = shape.audio_positions * SpeechTokens::kTick / LogMel::kHop;
    return SpeechSpec{modules, options, read_tokenizer(files),
                      LogMel(size_member(config, "num_mel_bins", 8, 1024), frames), shape};
  });
  with_side_file(files, "generation_config.json", [&](const Json& config) {
    read_special_tokens(spec, optional_member<bool>(config, "is_multilingual")
                                  .value_or(spec.shape.vocabulary >= kMultilingualVocabulary));
  });
  read_generation(files, spec);
  with_side_file(files, "preprocessor_config.json",
                 [&](const Json& config) { spec.mel.check_declared(config); });
  spec.rules.tidies_spaces = with_side_file(files, "tokenizer_config.json", [](const Json& config) {
    return optional_member<bool>(config, "clean_up_tokenization_spaces").value_or(false);
  });
  return spec;
}

std::optional<Token> SpeechSpec::language_named(const TranscribeOptions& asked) const {
  const std::string& given = asked.language;
  const std::string code = language_code(given);
  const auto& languages = tokens.languages;
  const bool detect = given.empty() || code == "auto";
  if (languages.empty() && (asked.translate || (!detect && code != "en"))) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("`{}` knows only English", modules.encoder.name()),
                "it can neither translate nor transcribe another language",
                "use a model whose name does not end in `.en`");
  }
  if (given.empty()) return declared_language;
  if (detect || languages.empty()) return std::nullopt;
  if (const auto token = tokens.language_of(code)) return token;
  throw Error(ErrorCode::invalid_argument, fmt::format("there is no language `{}`", given),
              "a language is given by its code, such as `en`",
              fmt::format("use `auto`, or one of {}", fmt::join(tokens.language_codes(), " ")));
}

std::string SpeechSpec::text_of(std::span<const Token> words) const {
  std::string text = tokenizer.decode(words);
  if (!rules.tidies_spaces) return text;
  for (const std::string_view loose :
       {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
    for (auto at = text.find(loose); at != std::string::npos; at = text.find(loose, at + 1)) {
      text.replace(at, loose.size(), trim(loose));
    }
  }
  return text;
}

Prompt SpeechSpec::prompt_for(const TranscribeOptions& asked, bool timestamps) const {
  Prompt prompt{.language = language_named(asked),
                .task = asked.translate ? tokens.translate : tokens.task,
                .timestamps = timestamps};
  if (trim(asked.prompt).empty()) return prompt;
  const auto opening = tokenizer.find("<|startofprev|>");
  const std::size_t most = (shape.text_positions / 2) - 1;
  const auto ids =
      tokenizer.encode(fmt::format(" {}", trim(asked.prompt)), std::numeric_limits<int>::max()).ids;
  std::ranges::copy_if(ids, std::back_inserter(prompt.earlier),
                       [&](Token id) { return id < tokens.end; });
  if (!opening || std::cmp_greater_equal(*opening, shape.vocabulary)) {
    throw Error(ErrorCode::invalid_argument, "the model cannot take a prompt",
                "its tokenizer has no `<|startofprev|>`", "leave the prompt out");
  }
  // The end of a long prompt is what the audio follows.
  if (prompt.earlier.size() > most) {
    prompt.earlier.erase(prompt.earlier.begin(),
                         prompt.earlier.end() - static_cast<std::ptrdiff_t>(most));
  }
  prompt.earlier.insert(prompt.earlier.begin(), *opening);
  return prompt;
}

std::vector<Token> SpeechSpec::tokens_of(const Prompt& prompt) const {
  std::vector<Token> all = prompt.earlier;
  all.push_back(tokens.start);
  if (!tokens.languages.empty()) all.insert(all.end(), {prompt.language.value_or(0), prompt.task});
  if (!prompt.timestamps) all.push_back(tokens.no_timestamps);
  return all;
}

}  // namespace ortune
