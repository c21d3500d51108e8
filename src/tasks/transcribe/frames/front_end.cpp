#include "tasks/transcribe/frames/front_end.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/named.h"
#include "base/strings.h"
#include "graph/graph.h"
#include "models/side_files.h"
#include "tasks/floats.h"

namespace ortune {
namespace {

/// Shorter audio is padded with silence, so that an encoder has a frame to give.
constexpr std::size_t kLeastSamples = kSampleRate / 5;

[[noreturn]] void reject_encoder(const Model& encoder, const std::string& cause) {
  throw Error(ErrorCode::unsupported, fmt::format("cannot transcribe with `{}`", encoder.name()),
              cause, "use Whisper, wav2vec2, or a NeMo model that is not made for streaming");
}

}  // namespace

FrontEnd::FrontEnd(const Model& encoder) : encoder_(encoder) {
  std::vector<std::string> inputs = names_of(encoder.info().inputs);
  std::ranges::sort(inputs);
  using Names = std::vector<std::string>;
  if (inputs == Names{"audio_signal", "length"} || inputs == Names{"audio_signal"}) {
    read_nemo();
  } else if (inputs == Names{"attention_mask", "input_values"} || inputs == Names{"input_values"}) {
    read_wav2vec2();
  } else {
    reject_encoder(encoder, fmt::format("its encoder's inputs are {}", quoted_list(inputs)));
  }
}

void FrontEnd::read_nemo() {
  const GraphInfo& graph = encoder_.info();
  const auto property = [&](const char* key, const char* otherwise) {
    const auto found = graph.metadata.properties.find(key);
    return found == graph.metadata.properties.end() ? otherwise : found->second;
  };
  std::int64_t bands = parse_integer<std::int64_t>(property("feat_dim", "")).value_or(0);
  std::int64_t factor = parse_integer<std::int64_t>(property("subsampling_factor", "")).value_or(0);
  std::string family;
  with_side_file(ModelAccess::files(encoder_), "config.json", [&](const Json& config) {
    bands = optional_member<std::int64_t>(config, "features_size").value_or(bands);
    factor = optional_member<std::int64_t>(config, "subsampling_factor").value_or(factor);
    family = optional_member<std::string>(config, "model_type").value_or("");
  });
  if (const auto& shape = find_named(graph.inputs, "audio_signal")->shape;
      shape && shape->size() == 3) {
    bands = (*shape)[1].size.value_or(bands);
  }
  const std::string normalisation = property("normalize_type", "per_feature");
  normalised_ = normalisation == "per_feature";
  if (property("is_giga_am", "0") != "0" || family.starts_with("gigaam") ||
      (!normalised_ && !normalisation.empty() && normalisation != "NA")) {
    reject_encoder(encoder_, "it declares other features than NeMo's usual ones");
  }
  if (bands < 8 || bands > 256) {
    reject_encoder(encoder_, "it does not declare its number of mel bands");
  }
  mel_.emplace(bands, normalised_);
  declared_frame_ = std::clamp<std::int64_t>(factor, 0, 64) * NemoMel::kHop;
}

void FrontEnd::read_wav2vec2() {
  const ModelFiles& files = ModelAccess::files(encoder_);
  if (!files.has("preprocessor_config.json")) {
    throw Error(ErrorCode::invalid_model,
                fmt::format("`{}` does not say how its audio is prepared", encoder_.name()),
                "there is no preprocessor_config.json beside its graph",
                "copy it from the model that was exported");
  }
  with_side_file(files, "preprocessor_config.json", [&](const Json& config) {
    if (optional_member<int>(config, "sampling_rate").value_or(kSampleRate) != kSampleRate) {
      reject_json(fmt::format("`sampling_rate` can only be {}", kSampleRate));
    }
    normalised_ = optional_member<bool>(config, "do_normalize").value_or(true);
  });
}

Tensors FrontEnd::feed(std::span<const float> samples) const {
  std::vector<float> padded(samples.begin(), samples.end());
  padded.resize(std::max(padded.size(), kLeastSamples));
  if (!mel_ && normalised_) {
    standardise(padded, [&](double squares) {
      return std::sqrt((squares / static_cast<double>(padded.size())) + 1e-7);
    });
  }
  const Tensor features = mel_ ? mel_->compute(padded) : float_tensor(padded, {1});
  const std::int64_t length = features.shape().back();
  Tensors inputs;
  for (const ValueInfo& input : encoder_.info().inputs) {
    Tensor tensor;
    if (input.name == "length") {
      tensor = integers_for(input, {length}, {1});
    } else if (input.name == "attention_mask") {
      tensor = integers_for(input, Ints(length, 1), {1, length});
    } else {
      tensor = converted(features, input.type);
    }
    inputs.push_back({input.name, tensor});
  }
  return inputs;
}

// Encoders shorten their input by halves, so the nearest power of two of hops is the true size.
std::size_t FrontEnd::frame_size(std::size_t samples, std::size_t frames) const {
  if (declared_frame_ > 0) return declared_frame_;
  const double hops = static_cast<double>(std::max(samples, kLeastSamples)) / NemoMel::kHop /
                      static_cast<double>(std::max<std::size_t>(frames, 1));
  return NemoMel::kHop << std::clamp(std::lround(std::log2(hops)), 0L, 6L);
}

}  // namespace ortune
