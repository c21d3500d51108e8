#include "ortune/transcriber.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/configure.h"
#include "models/bundle_format.h"
#include "tasks/transcribe/speech_pipeline.h"

namespace ortune {

struct Transcriber::Impl : SpeechPipeline {
  using SpeechPipeline::SpeechPipeline;
};

Transcriber::Transcriber(const Context& context, const Model& model,
                         const TranscribeOptions& options, const SessionOptions& session)
    : impl_(std::make_shared<Impl>(context_for(context, model),
                                   SpeechSpec::read(context, model, options), session)) {}

Transcript Transcriber::transcribe(std::span<const float> samples) const {
  return stream(source_of(samples), {});
}

Transcript Transcriber::stream(const AudioSource& audio,
                               const std::function<void(const Segment&)>& on_segment,
                               const ClipOptions& options) const {
  ClipResult result;
  impl_->run({.count = 1,
              .open = [&](std::size_t /*index*/) { return AudioSource(std::cref(audio)); },
              .on_result = [&](Heard heard) { result = std::move(heard.result); },
              .on_segment = on_segment,
              .options = options});
  if (result.error) throw Error(*result.error);
  return std::move(result.transcript);
}

void Transcriber::transcribe_all(std::size_t count,
                                 const std::function<AudioSource(std::size_t)>& open,
                                 const std::function<void(ClipResult)>& on_result) const {
  impl_->run({.count = count, .open = open, .on_result = [&](Heard heard) {
                on_result(std::move(heard.result));
              }});
}

std::vector<std::string> Transcriber::languages() const {
  std::vector<std::string> codes;
  for (const auto& [token, code] : impl_->spec().tokens.languages) codes.push_back(code);
  if (codes.empty()) codes.emplace_back("en");
  std::ranges::sort(codes);
  return codes;
}

const SpeechModules& Transcriber::modules() const noexcept { return impl_->spec().modules; }
const Configuration& Transcriber::configuration() const noexcept { return impl_->configuration(); }

const std::vector<std::string>& Transcriber::decoder_providers() const noexcept {
  return impl_->network().decoder_providers();
}

std::string Transcriber::fingerprint() const {
  const SpeechSpec& spec = impl_->spec();
  TaskKey key = spec.key();
  key.options["decoder_providers"] = fmt::to_string(fmt::join(decoder_providers(), " "));
  key.options["prompt"] = fmt::to_string(
      fmt::join(spec.prompt(spec.language.value_or(0), spec.options.timestamps), " "));
  key.options["rules"] = spec.rules.describe();
  if (spec.options.pause) key.options["pause"] = fmt::to_string(spec.options.pause->count());
  return fingerprint_of(spec.modules.encoder, key, configuration());
}

}  // namespace ortune
