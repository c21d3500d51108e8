#include "ortune/transcriber.h"

#include "tasks/list.h"
#include "tasks/transcribe/clip_reader.h"
#include "tasks/transcribe/loaded_speech.h"
#include "tasks/transcribe/options.h"

namespace ortune {

Transcriber::Transcriber(const Context& context, const Model& model,
                         const TranscribeOptions& options, const SessionOptions& session)
    : impl_(load_as<LoadedSpeech>(transcribe_task(), context, model, options, session)) {}

Transcript Transcriber::transcribe(std::span<const float> samples) const {
  return stream(source_of(samples), {});
}

Transcript Transcriber::stream(const AudioSource& audio,
                               const std::function<void(const Segment&)>& on_segment,
                               const ClipOptions& options) const {
  OptionValues asked;
  if (options.language) asked = asked.with("language", *options.language);
  if (options.timestamps) asked = asked.with("timestamps", *options.timestamps);
  if (options.words) asked = asked.with("words", *options.words);
  if (options.prompt) asked = asked.with("prompt", *options.prompt);
  const Item item = AudioStream{[&] { return AudioSource(std::cref(audio)); }, on_segment};
  Transcript transcript;
  impl_->run(impl_->call(asked), {&item, 1}, [&](std::size_t /*index*/, Row* row) {
    transcript = std::get<Transcript>(row->finish());
  });
  return transcript;
}

void Transcriber::transcribe_all(std::size_t count,
                                 const std::function<AudioSource(std::size_t)>& open,
                                 const std::function<void(ClipResult)>& on_result) const {
  const auto prepare = [&, call = impl_->call({})](std::size_t index) {
    return call.prepare(AudioStream{[&open, index] { return open(index); }}, index);
  };
  impl_->pipeline().run(count, prepare, [&](std::size_t index, Row* row) {
    ClipResult result{.index = index};
    try {
      result.transcript = std::get<Transcript>(row->finish());
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
      result.error = error;
    }
    on_result(std::move(result));
  });
}

std::vector<std::string> Transcriber::languages() const { return impl_->model().languages(); }
const SpeechModules& Transcriber::modules() const noexcept { return impl_->model().modules; }
const Configuration& Transcriber::configuration() const noexcept { return impl_->configuration(); }

const std::vector<std::string>& Transcriber::decoder_providers() const noexcept {
  return impl_->decoder_providers();
}

std::string Transcriber::fingerprint() const { return impl_->call({}).fingerprint(); }

}  // namespace ortune
