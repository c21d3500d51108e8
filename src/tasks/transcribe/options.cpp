#include "tasks/transcribe/options.h"

#include "plan/option_tables.h"
#include "schema/table.h"

namespace ortune {
namespace {

using DecoderSession = std::optional<SessionOptions>;

struct DecoderSessionCodec {
  using Value = OptionValues;
  static void describe(OptionField& field) { field.kind = OptionKind::nested; }
  static OptionValue get(const DecoderSession& session) {
    return session ? OptionValues::of(*session) : OptionValue();
  }
  static void set(DecoderSession& session, const Value& value) {
    session = value.as<SessionOptions>();
  }
};

/// The part of a module's session that users can name.
struct DecoderProvidersCodec {
  using Value = std::vector<std::string>;
  static void describe(OptionField& field) { field.kind = OptionKind::providers; }
  static OptionValue get(const DecoderSession& session) {
    return session && !session->providers.empty() ? session->providers : OptionValue();
  }
  static void set(DecoderSession& session, Value value) {
    (session ? *session : session.emplace()).providers = std::move(value);
  }
};

}  // namespace

template <>
const Schema& schema_of<TranscribeOptions>() {
  using namespace mark;
  static const TranscribeOptions o;
  static const Schema schema(
      "Speech", &o,
      {option(o.language,
              {.name = "language",
               .help = "A code such as en, or auto (default: the model's own, else auto)",
               .marks = kToml | kPerCall,
               .placeholder = "CODE"}),
       option(o.translate, {"translate", "Translate into English", kToml | kPerCall}),
       option(o.greedy,
              {"greedy", "Whisper: never retry, and ignore a request for beam search", kToml}),
       option(o.timestamps,
              {"timestamps", "Cut the speech into timed sentences", kToml | kPerCall}),
       option(o.words, {"words", "Give each word's times and probability", kToml | kPerCall}),
       option(o.prompt,
              {.name = "prompt",
               .help = "Whisper: text that comes before the audio. Transducers: words to favour",
               .marks = kToml | kPerCall,
               .placeholder = "TEXT",
               // `prompt` there is for embedders.
               .toml_key = "speech_prompt"}),
       option(o.vad,
              {.name = "vad",
               .help = "The voice detector: a Silero VAD file, or none (default: Silero VAD 6.3)",
               .marks = kToml,
               .placeholder = "MODEL"}),
       option(o.partial,
              {"partial", "For live audio: show drafts while the speaker is talking", kToml}),
       option(o.pause,
              {"pause", "For live audio: transcribe whenever the speaker stops this long", kToml}),
       option(o.clips, {.name = "clips",
                        .help = "How many clips are transcribed at a time",
                        .marks = kToml | kNoFlag,
                        .least = 1}),
       option(o.decoder, {.name = "decoder",
                          .help = "The decoder's module, such as decoder_merged_quantized",
                          .marks = kToml | kPlanKey,
                          .placeholder = "NAME"}),
       option<DecoderSessionCodec>(
           o.decoder_session,
           {"decoder_session", "How the decoder is loaded", kInternal | kPlanKey}),
       option<DecoderSessionCodec>(
           o.joiner_session, {"joiner_session", "How the joiner is loaded", kInternal | kPlanKey}),
       option<DecoderProvidersCodec>(o.joiner_session,
                                     {.name = "joiner_providers",
                                      .help = "The providers of a transducer's joiner, likewise",
                                      .marks = kToml | kPlanKey,
                                      .flag = "--joiner-provider",
                                      .toml_key = "joiner_provider"}),
       option<DecoderProvidersCodec>(
           o.decoder_session, {.name = "decoder_providers",
                               .help = "The decoder's providers, if they are not the encoder's",
                               .marks = kToml | kPlanKey,
                               .flag = "--decoder-provider",
                               .toml_key = "decoder_provider"})});
  return schema;
}

}  // namespace ortune
