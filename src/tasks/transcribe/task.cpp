#include "tasks/transcribe/task.h"

#include <algorithm>
#include <utility>

#include "models/layout.h"
#include "tasks/floats.h"
#include "tasks/transcribe/loaded_speech.h"
#include "tasks/transcribe/options.h"
#include "tasks/transcribe/samples.h"

namespace ortune {
namespace {

/// `batch` is how many clips a stream decodes together.
Settings speech_defaults(int threads, Goal goal) {
  // Each row in flight holds keys and values of about a seventh of the model's size.
  constexpr int kMostStreams = 4;
  constexpr int kRows = 8;
  if (goal == Goal::latency) return {.threads = threads, .batch = kRows};
  return {.threads = threads, .streams = std::min(threads, kMostStreams), .batch = kRows};
}

/// A transducer's decoder is small. Whisper's takes about as long as its encoder.
std::vector<Module> listed(const SpeechModules& speech) {
  if (speech.kind == SpeechKind::ctc) return {{.model = speech.encoder}};
  std::vector<Module> all{{"decoder", speech.decoder, true, speech.kind == SpeechKind::transducer}};
  if (speech.joiner) all.push_back({"joiner", *speech.joiner, true, true});
  if (speech.decoder_with_past) all.push_back({"decoder", *speech.decoder_with_past, true});
  all.push_back({"encoder", speech.encoder});
  return all;
}

class TranscribeTask final : public Task {
 public:
  TranscribeTask(TaskRequest request, std::shared_ptr<const SpeechModel> speech)
      : Task(transcribe_task(), speech->modules.encoder, std::move(request)),
        speech_(std::move(speech)) {}

  [[nodiscard]] GraphUse use() const override { return speech_use(*speech_); }
  [[nodiscard]] std::vector<std::string> answer_names() const override {
    return {"text", "logits"};
  }
  [[nodiscard]] std::vector<Module> modules() const override { return listed(speech_->modules); }

  [[nodiscard]] std::vector<Item> generate(std::size_t count) const override {
    std::vector<Item> items;
    for (const auto& samples : generate_clips(speech_->longest(), count)) {
      items.emplace_back(Clip{float_tensor(samples), true});
    }
    return items;
  }

  // A long recording becomes several clips, so that one file is enough to calibrate and check on.
  [[nodiscard]] std::vector<Item> for_trials(Item item, const Item& /*first*/) const override {
    const auto& whole = as<Clip>(item);
    std::vector<Item> windows;
    for (auto rest = whole.samples.data<float>(); !rest.empty();) {
      const std::size_t length = std::min(rest.size(), speech_->longest());
      windows.emplace_back(Clip{float_tensor(rest.first(length)), whole.generated});
      rest = rest.subspan(length);
    }
    return windows;
  }

  [[nodiscard]] Tensors feed(const Model& module, std::span<const Item> items) const override {
    return speech_->feed(module, as<Clip>(items[0]).samples.data<float>());
  }

  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override {
    TranscribeOptions own = speech_->options;
    if (options.modules.contains("decoder")) own.decoder_session = options.modules.at("decoder");
    if (options.modules.contains("joiner")) own.joiner_session = options.modules.at("joiner");
    return std::make_shared<LoadedSpeech>(context, *this, speech_, own, options);
  }

 private:
  std::shared_ptr<const SpeechModel> speech_;
};

TaskFit fits_transcribe(const Model& model, const OptionValues& /*options*/) {
  if (is_whisper(ModelAccess::files(model).read("config.json").value_or(""))) {
    return TaskFit::certain;
  }
  return SpeechModules::is_speech(model) ? TaskFit::specific : TaskFit::none;
}

std::shared_ptr<const Task> open_transcribe(const Context& context, const Model& model,
                                            const TaskRequest& request) {
  auto speech = SpeechModel::read(context, model, request.options.as<TranscribeOptions>());
  // `model` may be a decoder, while the task's own is always the encoder.
  TaskRequest again = request;
  if (speech->modules.kind != SpeechKind::ctc) {
    again.options = OptionValues::of(TranscribeOptions{.decoder = speech->modules.decoder.module()})
                        .over(request.options);
  }
  return std::make_shared<TranscribeTask>(std::move(again), std::move(speech));
}

std::vector<Module> find_speech_modules(const Context& context, const Model& model,
                                        const OptionValues& options) {
  return listed(SpeechModules::open(context, model, options.as<TranscribeOptions>().decoder));
}

}  // namespace

const TaskSpec& transcribe_task() {
  static const TaskSpec spec{
      .name = "transcribe",
      .command = "transcribe",
      .class_name = "Transcriber",
      .noun = "clip",
      .inputs = {InputKind::audio},
      .result = ResultKind::transcript,
      .batching = Batching::steps,
      .options = &schema_of<TranscribeOptions>(),
      .measure = transcript_quality,
      .limits = {{kWordError, "word error", &Gate::max_word_error, 0.02, 0.05}},
      .fits = fits_transcribe,
      .open = open_transcribe,
      .modules = find_speech_modules};
  return spec;
}

GraphUse speech_use(const SpeechModel& model) {
  GraphUse use{.defaults = speech_defaults};
  use.key = {std::string(transcribe_task().name), model.key_options()};
  use.sample = [&model] {
    return model.feed(model.modules.encoder, generate_clips(model.longest(), 1)[0]);
  };
  return use;
}

}  // namespace ortune
