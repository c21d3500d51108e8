#include "tasks/tensors/feeder.h"

#include <fmt/format.h>

#include <atomic>

#include "base/named.h"
#include "base/strings.h"
#include "media/audio/log_mel.h"
#include "models/side_files.h"
#include "tasks/floats.h"
#include "tasks/pictures/image_tensors.h"
#include "tasks/text/declared.h"
#include "tasks/text/text_task.h"
#include "tasks/transcribe/frames/front_end.h"

namespace ortune {
namespace {

constexpr const char* kWhisperInput = "input_features";

bool has_input(const Model& model, std::string_view name) {
  return find_named(model.info().inputs, name) != nullptr;
}

Feeder text_feeder(const Context& context, const Model& model) {
  const auto spec = std::make_shared<const TextSpec>(
      TextSpec::of(model, TextGraph(model, {.noun = "model of texts", .raw = true}),
                   read_transformers_files(model), {}));
  return
      [context, spec, said = std::make_shared<std::atomic<bool>>()](std::span<const Item> items) {
        std::vector<EncodedText> texts;
        for (const Item& item : items) {
          const std::string& text = std::get<Text>(item).text;
          require_utf8(text, "a text");
          if (!texts.emplace_back(spec->encode(text, std::nullopt, {})).truncated ||
              said->exchange(true)) {
            continue;
          }
          context.log(LogLevel::warning,
                      fmt::format("a text was truncated to {} tokens; later ones are not reported",
                                  spec->max_tokens));
        }
        std::vector<const EncodedText*> rows(texts.size());
        std::ranges::transform(texts, rows.begin(), [](const EncodedText& each) { return &each; });
        return spec->graph.feed(rows, spec->padding_id);
      };
}

Feeder picture_feeder(const Context& context, const Model& model) {
  const DeclaredImages declared = read_declared_images(model);
  if (!declared.problem.empty() || !declared.has_statistics) {
    throw Error(
        ErrorCode::unsupported, fmt::format("cannot tell how `{}` takes an image", model.name()),
        declared.problem.empty() ? "its files give no mean and deviation" : declared.problem,
        "prepare the pictures elsewhere, and pass them as .npy files");
  }
  return
      [spec = ImageSpec::of(context, model, ImageGraph::find(model.info()).value_or(ImageGraph()),
                            declared, {}, false)](std::span<const Item> items) {
        std::vector<ImageInput> inputs;
        for (const Item& item : items) inputs.push_back(image_input(spec, std::get<Picture>(item)));
        if (alike_at_start(inputs) == inputs.size()) return image_batch(spec, inputs);
        throw Error(ErrorCode::invalid_input, "these pictures cannot share a call",
                    "the model's preprocessor gives them different sizes", "run one at a time");
      };
}

const Tensor& only_clip(std::span<const Item> items) {
  if (items.size() == 1) return std::get<Clip>(items[0]).samples;
  throw Error(ErrorCode::invalid_input, "these recordings cannot share a call",
              "padding one to the other's length would change its outputs", "run one at a time");
}

/// Nothing unless the model's preprocessor is Whisper's.
std::optional<LogMel> declared_log_mel(const Model& model) {
  return with_side_file(
      ModelAccess::files(model), "preprocessor_config.json",
      [](const Json& config) -> std::optional<LogMel> {
        if (member(config, "feature_extractor_type") != "WhisperFeatureExtractor") {
          return std::nullopt;
        }
        const int bands = optional_member<int>(config, "feature_size").value_or(80);
        const int seconds = optional_member<int>(config, "chunk_length").value_or(30);
        if (bands < 8 || bands > 1024 || seconds < 1 || seconds > 3600) {
          reject_json("a size is out of range");
        }
        LogMel mel(static_cast<std::size_t>(bands),
                   static_cast<std::size_t>(seconds) * kSampleRate / LogMel::kHop);
        mel.check_declared(config);
        return mel;
      });
}

Feeder audio_feeder(const Model& model) {
  const ValueInfo* input = find_named(model.info().inputs, kWhisperInput);
  auto mel = input != nullptr ? declared_log_mel(model) : std::nullopt;
  if (!mel) {
    return [front = std::make_shared<const FrontEnd>(model)](std::span<const Item> items) {
      return front->feed(only_clip(items).data<float>());
    };
  }
  return [mel = std::make_shared<const LogMel>(std::move(*mel)),
          type = input->type](std::span<const Item> items) -> Tensors {
    const auto samples = only_clip(items).data<float>();
    if (samples.size() <= mel->samples()) {
      return {{kWhisperInput, converted(mel->features_of(samples), type)}};
    }
    throw Error(ErrorCode::invalid_input, "the recording is too long for one call",
                fmt::format("the model takes {} s", mel->samples() / kSampleRate),
                "cut it into parts");
  };
}

bool declares_audio(const Model& model) {
  if (has_input(model, kWhisperInput)) return declared_log_mel(model).has_value();
  // A spectrogram transformer has `input_values` too, and they are not samples.
  return has_input(model, "audio_signal") ||
         (has_input(model, "input_values") &&
          with_side_file(
              ModelAccess::files(model), "preprocessor_config.json", [](const Json& config) {
                return config.is_object() &&
                       config.value("feature_extractor_type", Json("Wav2Vec2FeatureExtractor")) ==
                           "Wav2Vec2FeatureExtractor";
              }));
}

}  // namespace

bool has_feeder(const Model& model, InputKind kind) {
  switch (kind) {
    case InputKind::text: return takes_text(model) && has_input(model, "input_ids");
    case InputKind::audio: return declares_audio(model);
    case InputKind::tensors: return false;
    case InputKind::picture: break;
  }
  if (!ImageGraph::find(model.info())) return false;
  const DeclaredImages declared = read_declared_images(model);
  return declared.preprocessing || !declared.problem.empty();
}

Feeder feeder_for(const Context& context, const Model& model, InputKind kind) {
  if (!has_feeder(model, kind)) {
    const auto pick = [&](const char* text, const char* picture, const char* audio) {
      return std::array{text, picture, audio}.at(static_cast<std::size_t>(kind));
    };
    throw Error(ErrorCode::invalid_input,
                fmt::format("`{}` does not say how it takes {}", model.name(),
                            pick("texts", "pictures", "audio")),
                fmt::format("that needs {}; its inputs are {}",
                            pick("a tokenizer.json and the input `input_ids`",
                                 "a preprocessor_config.json and an input of pixels",
                                 "the preprocessor of Whisper, wav2vec2 or NeMo"),
                            quoted_list(names_of(model.info().inputs))),
                "pass .npy or .npz files; `ortune inspect` gives the inputs' shapes");
  }
  if (kind == InputKind::text) return text_feeder(context, model);
  return kind == InputKind::picture ? picture_feeder(context, model) : audio_feeder(model);
}

}  // namespace ortune
