#include "cli/speech_flags.h"

#include "cli/common_flags.h"
#include "cli/inputs.h"
#include "cli/values.h"

namespace ortune::cli {
namespace {

constexpr const char* kSpeech = "Speech";

void add_raw_flags(const Flags& flags, SpeechArguments& speech) {
  flags.count("--sample-rate", speech.sample_rate, 1, "Samples a second (default: 16000)");
  flags.count("--channels", speech.channels, 1, "Interleaved channels (default: 1)");
  flags.one_of(
      "--sample-format", {"u8", "s16", "s24", "s32", "f32"},
      [&speech](std::size_t index) { speech.sample_format = static_cast<SampleFormat>(index); },
      "Little-endian (default: s16)");
}

}  // namespace

RawAudio SpeechArguments::raw() const {
  const RawAudio usual;
  return {sample_rate.value_or(usual.rate), channels.value_or(usual.channels),
          sample_format.value_or(usual.format)};
}

void add_speech_flags(const Flags& command, SpeechArguments& speech) {
  const Flags flags = command.under(kSpeech);
  flags.value("--language", "CODE", speech.options.language,
              "Such as en, or auto (default: the model's own, else auto)");
  flags.toggle("--translate", speech.options.translate, "Translate into English");
  flags.toggle("--greedy", speech.options.greedy,
               "Decode greedily, even if the model asks for beam search");
  flags.toggle("--timestamps", speech.options.timestamps,
               "Cut clips under 30 s into timed segments too");
  flags.value("--decoder", "NAME", speech.options.decoder,
              "The decoder's module, such as decoder_merged_quantized");
  flags.list("--decoder-provider", "NAME[:KEY=VALUE,...]", speech.decoder_providers,
             "The decoder's providers, if not those of --provider");
  add_raw_flags(command.under("Raw audio (pipes with no header; .raw and .pcm files)"), speech);
}

void add_transcript_flags(const Flags& command, Arguments& args) {
  SpeechArguments& speech = args.speech;
  command.positional("AUDIO", args.inputs, false,
                     "Recordings or videos, or folders of them; - is standard input");
  command.value("-o,--output", "PATH", args.output,
                "A file, or a folder for one file each (default: stdout)");
  command.choice<TranscriptFormat>("--format", speech.format,
                                   {TranscriptFormat::text, TranscriptFormat::json,
                                    TranscriptFormat::srt, TranscriptFormat::vtt},
                                   "Default: by the output's extension, else text");
  add_speech_flags(command, speech);
  command.under(kSpeech).value(
      "--pause", "TIME",
      [&speech](const std::string& text) {
        speech.options.pause = parse_duration("--pause", text);
      },
      "For live audio: transcribe whenever the speaker stops this long");
}

TranscribeOptions transcribe_options(const Invocation& call, const SpeechModules& modules) {
  const SpeechArguments& speech = call.args.speech;
  // Shapes on the command line are the encoder's.
  Arguments args = call.args;
  args.session.ranges = {};
  if (!speech.decoder_providers.empty()) args.session.providers = speech.decoder_providers;
  SessionOptions decoder = session_options({args, call.context, call.console},
                                           modules.decoder_with_past.value_or(modules.decoder));
  if (decoder.providers == session_options(call, modules.encoder).providers) {
    decoder.providers.clear();
  } else if (decoder.providers.empty() || decoder.providers == Words{"auto"}) {
    decoder.providers = {"cpu"};
  }
  TranscribeOptions options = speech.options;
  options.decoder_session = std::move(decoder);
  return options;
}

}  // namespace ortune::cli
