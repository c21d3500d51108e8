#include "tasks/transcribe/whisper/network.h"

#include "base/named.h"
#include "pipeline/rows.h"
#include "tasks/floats.h"
#include "tasks/transcribe/whisper/decoder_graph.h"
#include "tasks/transcribe/whisper/device_decoder.h"
#include "tasks/transcribe/whisper/host_decoder.h"

namespace ortune {
namespace {

constexpr const char* kFeatures = "input_features";

/// Stock INT8 has one scale for a whole call, so a clip's words would depend on its neighbours.
bool decodes_rows(const GraphInfo& decoder) {
  const ValueInfo* ids = find_named(decoder.inputs, "input_ids");
  return !scales_whole_batch(decoder) &&
         (ids == nullptr || !ids->shape || ids->shape->empty() || has_batch_axis(*ids));
}

/// A CPU gains nothing from it, and a provider that compiles would do so for each number of clips.
/// WebGPU limits the size of a buffer, which the attention of several clips can exceed.
bool encodes_together(const LoadedEncoder& encoder) {
  const ProviderSpec& provider =
      *parse_providers(encoder.placement.configuration.providers)[0].spec;
  const GraphInfo& graph = encoder.engine->model().info();
  return provider.vendor == Vendor::nvidia && !provider.compiles && !scales_whole_batch(graph) &&
         has_batch_axis(*find_named(graph.inputs, kFeatures));
}

}  // namespace

Network::Network(const Context& context, const SpeechSpec& spec, const SpeechModel& model,
                 const TranscribeOptions& own, const SessionOptions& session)
    : features_type_(
          require_floats(spec.modules.encoder, spec.modules.encoder.info().inputs, kFeatures).type),
      hidden_name_(require_floats(spec.modules.encoder, spec.modules.encoder.info().outputs,
                                  "last_hidden_state")
                       .name) {
  const auto load = [&](const RoleLoader& loader) {
    decoder_ = load_device_decoder(spec, loader);
    if (!decoder_) decoder_ = load_host_decoder(spec, loader);
  };
  encoder_ = load_modules(
      context, model, session,
      {{"decoder", stepping_decoder(spec), own.decoder_session, decodes_rows, load, true}});
  encodes_together_ = encodes_together(encoder_);
}

std::vector<EncodedAudio> Network::encode(const std::vector<Tensor>& features, bool to_host) const {
  const Engine& engine = *encoder_.engine;
  const bool stays = !to_host && decoder_->reads_from(engine);
  const std::size_t rows = encodes_together_ ? features.size() : 1;
  std::vector<EncodedAudio> all;
  for (auto next = features.begin(); next != features.end();) {
    engine.context().throw_if_cancelled();
    const auto first = std::exchange(next, next + static_cast<std::ptrdiff_t>(rows));
    DeviceCall call{
        .uploads = {{kFeatures, converted(join_rows(std::vector(first, next)), features_type_)}},
        .kept = {{hidden_name_}}};
    Tensor hidden;
    if (stays) {
      engine.run(call);
    } else {
      hidden = engine.run(call.uploads, {&hidden_name_, 1}).at(0).tensor;
    }
    for (std::size_t row = 0; row < rows; ++row) {
      all.push_back(
          {stays ? Tensor() : hidden.rows(row, 1), call.kept[0], static_cast<std::int32_t>(row)});
    }
  }
  return all;
}

}  // namespace ortune
