#include "ortune/transcriber.h"

#include "tasks/transcribe/loaded_speech.h"
#include "tasks/transcribe/recording.h"

namespace ortune {

struct Transcriber::Impl : LoadedSpeech {
  using LoadedSpeech::LoadedSpeech;
};

Transcriber::Transcriber(const Context& context, const Model& model,
                         const TranscribeOptions& options, const SessionOptions& session) {
  const auto task =
      std::make_shared<TranscribeTask>(TaskRequest(), SpeechSpec::read(context, model, options));
  impl_ = std::make_shared<Impl>(context, *task, session);
}

Transcript Transcriber::transcribe(std::span<const float> samples) const {
  return stream(source_of(samples), {});
}

Transcript Transcriber::stream(const AudioSource& audio,
                               const std::function<void(const Segment&)>& on_segment,
                               const ClipOptions& options) const {
  const auto open = [&] { return AudioSource(std::cref(audio)); };
  Transcript transcript;
  impl_->pipeline().run(
      1, [&](std::size_t /*index*/) { return Impl::prepare({open, on_segment}, options); },
      [&](std::size_t /*index*/, Row* row) { transcript = std::get<Transcript>(row->finish()); });
  return transcript;
}

void Transcriber::transcribe_all(std::size_t count,
                                 const std::function<AudioSource(std::size_t)>& open,
                                 const std::function<void(ClipResult)>& on_result) const {
  const auto prepare = [&](std::size_t index) {
    return Impl::prepare({[&open, index] { return open(index); }}, {});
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

std::vector<std::string> Transcriber::languages() const { return impl_->languages(); }
const SpeechModules& Transcriber::modules() const noexcept {
  return impl_->task().speech().modules;
}
const Configuration& Transcriber::configuration() const noexcept { return impl_->configuration(); }

const std::vector<std::string>& Transcriber::decoder_providers() const noexcept {
  return impl_->network().decoder_providers();
}

std::string Transcriber::fingerprint() const { return impl_->fingerprint({}); }

}  // namespace ortune
