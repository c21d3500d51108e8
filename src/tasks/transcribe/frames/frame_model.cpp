#include "tasks/transcribe/frames/frame_model.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/named.h"
#include "base/stage_timer.h"
#include "base/strings.h"
#include "tasks/floats.h"
#include "tasks/transcribe/frames/front_end.h"
#include "tasks/transcribe/frames/transducer.h"
#include "tasks/transcribe/module_loading.h"

namespace ortune {
namespace {

struct FrameModel final : SpeechModel {
  FrameModel(const SpeechModules& graphs, const TranscribeOptions& given)
      : SpeechModel(graphs, given),
        front(graphs.encoder),
        pieces((front.takes_samples() ? Pieces::from_transformers
                                      : Pieces::from_list)(ModelAccess::files(graphs.encoder))) {
    if (graphs.kind == SpeechKind::transducer) transducer = TransducerSpec::read(graphs);
  }

  /// Attention takes time and memory by the square of the length, and these models are trained on
  /// short clips.
  [[nodiscard]] std::size_t longest() const override { return std::size_t{30} * kSampleRate; }

  [[nodiscard]] std::map<std::string, std::string> rules_for(
      const TranscribeOptions& asked) const override {
    if (asked.translate || (!transducer && !asked.prompt.empty())) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("`{}` cannot {}", modules.encoder.name(),
                              asked.translate ? "translate" : "take a prompt"),
                  fmt::format("it is a {}", transducer ? "transducer" : "CTC model"),
                  "leave that option out, or use Whisper");
    }
    return {{"tokens", pieces.digest},
            {"features", std::string(front.describe())},
            {"most_on_a_frame", transducer ? std::to_string(transducer->most_on_a_frame) : ""},
            {"prompt", asked.prompt},
            {"timestamps", asked.timestamps ? "on" : ""}};
  }

  [[nodiscard]] Tensors feed(const Model& module, std::span<const float> samples) const override {
    if (transducer && find_named(module.info().inputs, "audio_signal") == nullptr) {
      return transducer->sample(module);
    }
    return front.feed(samples.first(std::min(samples.size(), longest())));
  }

  [[nodiscard]] std::unique_ptr<Recogniser> load(const Context& context,
                                                 const TranscribeOptions& own,
                                                 const SessionOptions& session) const override;

  FrontEnd front;
  Pieces pieces;
  std::optional<TransducerSpec> transducer;
};

/// A token that lasts for several frames is said once.
Emissions collapse(const Tensor& logits, std::size_t frames, const Pieces& pieces) {
  const auto width = static_cast<std::size_t>(logits.shape()[2]);
  if (width < pieces.texts.size() || width > pieces.texts.size() + 16) {
    throw Error(
        ErrorCode::invalid_model, "the model's tokens do not fit its graph",
        fmt::format("it has {} tokens, and the graph gives {} logits", pieces.texts.size(), width),
        "use the list of tokens that was exported with it");
  }
  Emissions found;
  for (std::size_t frame = 0, last = pieces.blank; frame < frames; ++frame) {
    const auto row = logits.data<float>().subspan(frame * width, width);
    const std::size_t token = best_of(row);
    found.logits.push_back(row[token]);
    if (token != pieces.blank && token != last) {
      found.tokens.push_back({token, frame, 0, probability_of(row, token)});
    }
    if (token != pieces.blank) found.tokens.back().end_frame = frame + 1;
    last = token;
  }
  return found;
}

/// One for all words, or with `timestamps`, one up to each full stop or pause.
std::vector<Segment> segments_of(const std::vector<Word>& words, const TranscribeOptions& asked) {
  constexpr double kPause = 0.8;
  std::vector<Segment> segments;
  for (const Word& word : words) {
    if (segments.empty() ||
        (asked.timestamps &&
         (word.start - segments.back().end >= kPause ||
          contains(".?!", segments.back().text.substr(segments.back().text.size() - 1))))) {
      segments.push_back({.start = word.start});
    }
    segments.back().end = word.end;
    segments.back().text += word.text;
    if (asked.words) segments.back().words.push_back(word);
  }
  return segments;
}

class FrameRecogniser final : public Recogniser {
 public:
  FrameRecogniser(Context context, const FrameModel& model, const TranscribeOptions& own,
                  const SessionOptions& session)
      : context_(std::move(context)), model_(model) {
    std::vector<SteppingRole> roles;
    const auto add = [&](const char* name, const Model& graph,
                         const std::optional<SessionOptions>& options, auto load) {
      const auto& spec = model.transducer;
      if (!spec) return;
      roles.push_back({name, graph, options, takes_rows,
                       [this, &graph, &spec = *spec, load](const RoleLoader& loader) {
                         (steps_.*load)(loader, graph, spec);
                       }});
    };
    add("decoder", model.modules.decoder, own.decoder_session, &StepGraphs::load_decoder);
    if (const auto& joiner = model.modules.joiner) {
      add("joiner", *joiner, own.joiner_session, &StepGraphs::load_joiner);
    }
    encoder_ = load_modules(context_, model, session, roles);
  }

  [[nodiscard]] const SpeechPlacement& placement() const override { return encoder_.placement; }

  [[nodiscard]] std::vector<Heard> recognise(std::span<const Utterance> utterances) override {
    std::vector<Transducer::Input> encoded;
    std::vector<Emissions> found;
    for (const Utterance& utterance : utterances) {
      const Transducer::Input& own = encoded.emplace_back(encode(utterance));
      if (!model_.transducer) found.push_back(collapse(own.frames, own.count, model_.pieces));
    }
    if (model_.transducer) {
      found = Transducer{*model_.transducer, model_.pieces, steps_}.decode(encoded);
    }
    std::vector<Heard> all;
    for (std::size_t i = 0; i < utterances.size(); ++i) {
      const std::size_t samples = utterances[i].samples.size();
      const double frame = seconds_of(model_.front.frame_size(samples, encoded[i].count));
      all.push_back({.segments = segments_of(model_.pieces.words_of(found[i].tokens, frame),
                                             *utterances[i].asked),
                     .reach = samples,
                     .tokens = found[i].tokens.size(),
                     .cut_off = found[i].cut_off,
                     .logits = std::move(found[i].logits)});
    }
    return all;
  }

 private:
  /// Each has a call of its own, since padding would change the answers of some encoders.
  [[nodiscard]] Transducer::Input encode(const Utterance& utterance) const {
    context_.throw_if_cancelled();
    Tensors inputs;
    {
      const StageTimer timer(context_, Step::preprocessing);
      inputs = model_.front.feed(utterance.samples);
    }
    const Engine& engine = *encoder_.engine;
    const std::vector<ValueInfo>& declared = engine.model().info().outputs;
    Transducer::Input encoded{.prompt = utterance.asked->prompt};
    Tensors outputs;
    if (steps_.device_rows && engine.shares_device_with(*steps_.decoder) &&
        declared[0].type == steps_.frame.input.type) {
      DeviceCall call{.uploads = inputs, .kept = {{declared[0].name}}};
      if (find_named(declared, kEncodedLengths) != nullptr) call.downloads = {{kEncodedLengths}};
      engine.run(call);
      encoded.on_device = call.kept[0];
      outputs = call.downloads;
    } else {
      outputs = engine.run(inputs, {});
      encoded.frames = converted(outputs.at(0).tensor, DataType::float32);
    }
    const Shape shape = encoded.on_device.value ? encoded.on_device.shape : encoded.frames.shape();
    if (shape.size() != 3) {
      throw Error(ErrorCode::invalid_model,
                  fmt::format("`{}` does not give frames", model_.modules.encoder.name()),
                  fmt::format("its first output is {}", to_string(shape)),
                  "export it for speech recognition");
    }
    auto count = static_cast<double>(shape[model_.transducer ? 2 : 1]);
    if (const auto* length = find_named(outputs, kEncodedLengths);
        length != nullptr && length->tensor.size() == 1) {
      count = std::clamp(length->tensor.to_doubles()[0], 0.0, count);
    }
    encoded.count = static_cast<std::size_t>(count);
    return encoded;
  }

  static constexpr const char* kEncodedLengths = "encoded_lengths";

  Context context_;
  const FrameModel& model_;
  LoadedEncoder encoder_;
  StepGraphs steps_;
};

std::unique_ptr<Recogniser> FrameModel::load(const Context& context, const TranscribeOptions& own,
                                             const SessionOptions& session) const {
  return std::make_unique<FrameRecogniser>(context, *this, own, session);
}

}  // namespace

std::shared_ptr<const SpeechModel> read_frame_model(const SpeechModules& modules,
                                                    const TranscribeOptions& options) {
  return std::make_shared<FrameModel>(modules, options);
}

}  // namespace ortune
