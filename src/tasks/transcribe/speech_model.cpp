#include "tasks/transcribe/speech_model.h"

#include <fmt/ranges.h>

#include "tasks/transcribe/frames/frame_model.h"
#include "tasks/transcribe/whisper/whisper.h"

namespace ortune {

std::shared_ptr<const SpeechModel> SpeechModel::read(const Context& context, const Model& model,
                                                     const TranscribeOptions& options) {
  if ((options.pause && !(options.pause->count() > 0)) || options.clips.value_or(1) < 1) {
    throw Error(ErrorCode::invalid_argument, "a speech option is out of range",
                "`pause` and `clips` must be above zero", "raise it, or leave it out");
  }
  const SpeechModules modules = SpeechModules::open(context, model, options.decoder);
  const auto speech = modules.kind == SpeechKind::whisper ? read_whisper(modules, options)
                                                          : read_frame_model(modules, options);
  std::ignore = speech->rules_for(options);
  return speech;
}

std::map<std::string, std::string> SpeechModel::key_options() const {
  std::map<std::string, std::string> key;
  if (modules.kind == SpeechKind::ctc) return key;
  key["decoder"] = modules.decoder.digest();
  if (modules.decoder_with_past) key["decoder_with_past"] = modules.decoder_with_past->digest();
  if (modules.joiner) key["joiner"] = modules.joiner->digest();
  const auto add_providers = [&](const char* name, const std::optional<SessionOptions>& own) {
    if (own && !own->providers.empty()) key[name] = fmt::to_string(fmt::join(own->providers, " "));
  };
  add_providers("decoder_providers", options.decoder_session);
  add_providers("joiner_providers", options.joiner_session);
  return key;
}

}  // namespace ortune
