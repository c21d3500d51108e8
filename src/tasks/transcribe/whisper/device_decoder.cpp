#include "tasks/transcribe/whisper/device_decoder.h"

#include <numeric>

#include "base/named.h"
#include "pipeline/rows.h"
#include "providers/list.h"
#include "tasks/floats.h"
#include "tasks/transcribe/device_rows.h"
#include "tasks/transcribe/whisper/decoder_graph.h"
#include "tasks/transcribe/whisper/device_graphs.h"

namespace ortune {
namespace {

constexpr const char* kHidden = "encoder_hidden_states";

/// From sm_90 on, CUDA prefers cuDNN's attention. That builds a plan for each new shape, and a
/// step's shape is always new.
RoleLoader for_steps(RoleLoader loader) {
  constexpr const char* kKernels = "sdpa_kernel";
  constexpr int kFlash = 1;
  constexpr int kMemoryEfficient = 2;
  constexpr int kUnfused = 16;
  Providers providers = parse_providers(loader.providers);
  if (providers[0].spec == &kCuda && !providers[0].options.contains(kKernels)) {
    providers[0].set(kKernels, std::to_string(kFlash + kMemoryEfficient + kUnfused));
    loader.providers = texts_of(providers);
  }
  return loader;
}

class DeviceDecoder final : public WhisperDecoder {
 public:
  DeviceDecoder(const SpeechSpec& spec, const RoleLoader& loader)
      : entries_(2 * spec.shape.layers),
        first_(loader.load_part(device_graph(spec, loader, false))),
        step_(for_steps(loader).load_part(device_graph(spec, loader, true))),
        first_graph_(first_->model(), spec.shape),
        step_graph_(step_->model(), spec.shape),
        mover_(loader, {{DeviceRows::Move::join, hidden_type()},
                        {DeviceRows::Move::take, hidden_type()},
                        {DeviceRows::Move::take, first_graph_.cache_type()}}) {}

  [[nodiscard]] bool keeps_values() const { return first_->shares_device_with(*step_); }
  [[nodiscard]] std::unique_ptr<DecoderRows> make_rows(std::size_t most) const override;

  [[nodiscard]] bool reads_from(const Engine& encoder) const override {
    return first_->shares_device_with(encoder) &&
           find_named(encoder.model().info().outputs, "last_hidden_state")->type == hidden_type();
  }

 private:
  class Rows;

  [[nodiscard]] DataType hidden_type() const {
    return require_floats(first_->model(), first_->model().info().inputs, kHidden).type;
  }

  std::size_t entries_;
  std::unique_ptr<Engine> first_;
  std::unique_ptr<Engine> step_;
  DecoderGraph first_graph_;
  DecoderGraph step_graph_;
  DeviceRows mover_;
};

class DeviceDecoder::Rows final : public DecoderRows {
 public:
  explicit Rows(const DeviceDecoder& decoder) : decoder_(decoder) {}

  Tensor start(std::span<const Opening> openings, std::size_t at) override {
    cache_.clear();
    length_ = openings[0].prompt.size();
    slots_.resize(openings.size());
    std::iota(slots_.begin(), slots_.end(), 0);
    std::vector<Token> tokens;
    for (const Opening& each : openings) {
      tokens.insert(tokens.end(), each.prompt.begin(), each.prompt.end());
    }
    DeviceCall call{.uploads = decoder_.first_graph_.controls(openings.size(), tokens, 0),
                    .downloads = {{"logits"}}};
    call.uploads.push_back(
        {kLogitPositions, tensor_of(std::vector{static_cast<std::int32_t>(at),
                                                static_cast<std::int32_t>(length_ - 1)})});
    add_audio(openings, call);
    // The text's entries come first, so that a step replaces a prefix.
    for (const bool audio : {false, true}) ask_for_cache(audio, call);
    decoder_.first_->run(call);
    cache_.resize(call.kept.size());
    keep(call);
    return converted(call.downloads[0].tensor, DataType::float32);
  }

  std::vector<std::span<float>> step(std::span<const Token> tokens, bool summaries_do) override {
    // Closing the gaps copies the cache, so finished rows ride along until they are half of all.
    if (std::cmp_less_equal(2 * slots_.size(), cache_[0].shape[0])) {
      for (DeviceTensor& entry : cache_) entry = decoder_.mover_.take(entry, slots_);
      std::iota(slots_.begin(), slots_.end(), 0);
    }
    std::vector<Token> fed(cache_[0].shape[0]);
    for (std::size_t row = 0; row < tokens.size(); ++row) fed[slots_[row]] = tokens[row];
    DeviceCall call{.uploads = decoder_.step_graph_.controls(fed.size(), fed, length_++),
                    .resident = cache_,
                    .downloads = {{summaries_do ? kLogitSummary : "logits"}}};
    ask_for_cache(false, call);
    decoder_.step_->run(call);
    keep(call);
    logits_ = converted(call.downloads[0].tensor, DataType::float32);
    std::vector<std::span<float>> rows;
    rows.reserve(slots_.size());
    for (const std::int32_t slot : slots_) {
      rows.push_back(logits_.rows(slot, 1).mutable_data<float>());
    }
    return rows;
  }

  void drop(std::size_t row) override {
    slots_[row] = slots_.back();
    slots_.pop_back();
  }

 private:
  void add_audio(std::span<const Opening> openings, DeviceCall& call) const {
    if (!openings[0].audio->batch.value) {
      std::vector<Tensor> rows;
      for (const Opening& each : openings) rows.push_back(each.audio->hidden);
      call.uploads.push_back({kHidden, converted(join_rows(rows), decoder_.hidden_type())});
      return;
    }
    DeviceTensors batches;
    std::map<const void*, std::int32_t> starts;
    std::vector<std::int32_t> rows;
    for (std::int32_t total = 0; const Opening& each : openings) {
      const DeviceTensor& batch = each.audio->batch;
      if (starts.try_emplace(batch.value.get(), total).second) {
        batches.push_back(batch);
        total += static_cast<std::int32_t>(batch.shape[0]);
      }
      rows.push_back(starts[batch.value.get()] + each.audio->row);
    }
    const DeviceRows& mover = decoder_.mover_;
    call.resident.push_back(mover.take(mover.join(std::move(batches)), rows).as(kHidden));
  }

  void ask_for_cache(bool audio, DeviceCall& call) const {
    for (std::size_t entry = 0; entry < decoder_.entries_; ++entry) {
      call.kept.push_back({"present." + DecoderCache::name_of(entry, audio)});
    }
  }

  void keep(const DeviceCall& call) {
    const std::size_t entries = decoder_.entries_;
    for (std::size_t i = 0; i < call.kept.size(); ++i) {
      cache_[i] =
          call.kept[i].as("past_key_values." + DecoderCache::name_of(i % entries, i >= entries));
    }
  }

  const DeviceDecoder& decoder_;
  DeviceTensors cache_;
  std::vector<std::int32_t> slots_;  ///< Where each row is in the cache.
  std::size_t length_ = 0;
  Tensor logits_;
};

std::unique_ptr<DecoderRows> DeviceDecoder::make_rows(std::size_t /*most*/) const {
  return std::make_unique<Rows>(*this);
}

}  // namespace

std::unique_ptr<WhisperDecoder> load_device_decoder(const SpeechSpec& spec,
                                                    const RoleLoader& loader) {
  if (!loader.can_keep_values()) return nullptr;
  auto decoder = std::make_unique<DeviceDecoder>(spec, loader);
  if (!decoder->keeps_values()) return nullptr;
  loader.context.log(LogLevel::debug, "the decoder's cache stays on the device");
  return decoder;
}

}  // namespace ortune
