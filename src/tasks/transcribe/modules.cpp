#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/named.h"
#include "base/strings.h"
#include "models/layout.h"
#include "models/siblings.h"
#include "models/side_files.h"
#include "ortune/transcriber.h"

namespace ortune {
namespace {

constexpr const char* kExportHint = "export it with `ortune convert MODEL -o DIR`";

/// The first of `wanted` that there is, else the first whose name starts with `prefix`.
Model open_any(const Siblings& siblings, const std::vector<std::string>& wanted,
               const std::string& prefix, const char* hint = kExportHint) {
  for (const std::string& name : wanted) {
    if (siblings.has(name)) return siblings.open(name);
  }
  for (const std::string& name : siblings.names()) {
    if (name.starts_with(prefix)) return siblings.open(name);
  }
  throw Error(
      ErrorCode::invalid_model,
      fmt::format("`{}` lacks a module that transcribing needs", siblings.model().name()),
      fmt::format("there is no `{}` among {}", wanted.front(), quoted_list(siblings.names())),
      hint);
}

bool takes(const Model& model, std::string_view input) {
  return find_named(model.info().inputs, input) != nullptr;
}

/// What follows the role in a module's name: `_quantized` for `decoder_with_past_quantized`.
std::string variant_of(const Model& model) {
  const std::string name = Siblings::role_name(model.path().string());
  for (const std::string_view role :
       {"decoder_with_past", "decoder_merged", "decoder", "encoder"}) {
    if (name.starts_with(role)) return name.substr(role.size());
  }
  return {};
}

Model default_decoder(const Siblings& siblings, const std::string& variant) {
  std::vector<std::string> wanted;
  for (const std::string& each : {std::string(), variant}) {
    wanted.push_back("decoder_merged" + each);
    if (siblings.has("decoder_with_past" + each)) wanted.push_back("decoder" + each);
  }
  return open_any(siblings, wanted, "decoder");
}

/// Those of a transducer or a CTC model.
SpeechModules frame_modules(const Siblings& siblings, const Model& model,
                            const std::string& decoder) {
  const bool is_encoder = takes(model, "audio_signal") || takes(model, "input_values");
  const bool stands_alone = takes(model, "input_values") ||
                            find_named(model.info().outputs, "logprobs") != nullptr ||
                            !Siblings::role_name(model.path().string()).starts_with("encoder");
  SpeechModules modules{.encoder = model, .decoder = model, .kind = SpeechKind::ctc};
  if (is_encoder && stands_alone && (decoder.empty() || decoder == model.module())) return modules;
  modules.kind = SpeechKind::transducer;
  constexpr const char* kHint = "fetch all of the model's graphs into one folder";
  if (!is_encoder) {
    modules.encoder = open_any(siblings, {"encoder", "encoder-model"}, "encoder", kHint);
  }
  if (!decoder.empty()) {
    modules.decoder = siblings.open(Siblings::role_name(decoder));
  } else if (!takes(model, "targets")) {
    modules.decoder =
        open_any(siblings, {"decoder", "decoder_joint-model", "decoder_joint"}, "decoder", kHint);
  }
  if (takes(model, "decoder_outputs")) {
    modules.joiner = model;
  } else if (!takes(modules.decoder, "encoder_outputs")) {
    modules.joiner = open_any(siblings, {"joiner"}, "joiner", kHint);
  }
  return modules;
}

}  // namespace

bool SpeechModules::is_speech(const Model& model) {
  const ModelFiles& files = ModelAccess::files(model);
  return is_whisper(files.read("config.json").value_or("")) ||
         std::ranges::any_of(token_lists_for(model.info()),
                             [&](const char* list) { return files.has(list); });
}

bool SpeechModules::times_words() const {
  if (kind != SpeechKind::whisper) return true;
  // Each layer attends to the text and to the audio, in both branches of a merged decoder.
  const std::int64_t branches =
      find_named(decoder.info().inputs, "use_cache_branch") == nullptr ? 1 : 2;
  const auto layers =
      with_side_file(ModelAccess::files(encoder), "config.json",
                     [](const Json& config) { return config.at("decoder_layers").get<int>(); });
  const auto found = decoder.info().operators.find("Softmax");
  return found != decoder.info().operators.end() && found->second == 2 * branches * layers;
}

SpeechModules SpeechModules::open(const Context& context, const Model& model,
                                  const std::string& decoder) {
  if (!is_speech(model)) {
    throw Error(
        ErrorCode::invalid_model,
        fmt::format("`{}` is not a speech model that ortune knows", model.name()),
        "it is not Whisper, a NeMo model with tokens.txt or vocab.txt, or wav2vec2 with vocab.json",
        "pass the folder or repository of one, such as `hf:Xenova/whisper-tiny`");
  }
  const Siblings siblings(context, model);
  if (!is_whisper(ModelAccess::files(model).read("config.json").value_or(""))) {
    return frame_modules(siblings, model, decoder);
  }
  const bool is_encoder = takes(model, "input_features");
  SpeechModules modules{model, model};
  if (!is_encoder) modules.encoder = open_any(siblings, {"encoder"}, "encoder");
  if (!decoder.empty()) {
    modules.decoder = siblings.open(Siblings::role_name(decoder));
  } else if (is_encoder) {
    modules.decoder = default_decoder(siblings, variant_of(model));
  }
  if (!takes(modules.decoder, "input_ids")) {
    throw Error(
        ErrorCode::invalid_model,
        fmt::format("`{}` of `{}` is not a decoder", modules.decoder.module(), model.name()),
        "it has no input `input_ids`", "name one of the `decoder` modules");
  }
  if (takes(modules.decoder, "use_cache_branch")) return modules;

  const std::string variant = variant_of(modules.decoder);
  if (takes(modules.decoder, "past_key_values.0.decoder.key")) {
    modules.decoder_with_past = modules.decoder;
    modules.decoder = siblings.open(siblings.has("decoder" + variant) ? "decoder" + variant
                                                                      : std::string("decoder"));
  } else {
    modules.decoder_with_past = open_any(
        siblings, {"decoder_with_past" + variant, "decoder_with_past"}, "decoder_with_past");
  }
  return modules;
}

}  // namespace ortune
