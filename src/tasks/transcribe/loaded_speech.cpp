#include "tasks/transcribe/loaded_speech.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/json.h"
#include "models/bundle_format.h"
#include "runtimes/detector_files.h"
#include "tasks/floats.h"
#include "tasks/transcribe/halving.h"
#include "tasks/transcribe/options.h"
#include "tasks/transcribe/recording.h"
#include "tasks/transcribe/shared_turns.h"

namespace ortune {
namespace {

/// A clip that waits holds no audio, so this can be large.
constexpr std::size_t kWindowClips = 4096;

std::size_t divide_up(std::size_t count, std::size_t parts) { return (count + parts - 1) / parts; }

struct ClipRow final : Row {
  [[nodiscard]] bool is_complete() const override { return complete; }

  Result finish() override {
    if (error) throw Error(*error);
    return std::move(transcript);
  }

  Tensors answer() override {
    if (error) throw Error(*error);
    return {{"text", Tensor::from_strings({transcript.text}, {})},
            {"logits", float_tensor(logits)}};
  }

  /// Opens the audio or takes what was heard. Then moves to the next utterance, or completes the
  /// row.
  void advance(const Context& context, const std::function<void()>& first) {
    try {
      first();
      if (recording->next()) return;
      transcript = recording->finish();
    } catch (const Error& failure) {
      context.throw_if_cancelled();
      error = failure;
    }
    recording.reset();
    complete = true;
  }

  AudioStream audio;
  std::shared_ptr<const TranscribeOptions> asked;
  bool generated = false;
  std::unique_ptr<Recording> recording;  ///< From its first turn until it is complete.
  bool complete = false;
  Transcript transcript;
  std::vector<float> logits;  ///< Of the chosen tokens.
  std::optional<Error> error;
};

}  // namespace

LoadedSpeech::LoadedSpeech(const Context& context, const Task& task,
                           std::shared_ptr<const SpeechModel> model, const TranscribeOptions& own,
                           const LoadOptions& options)
    : LoadedTask(task), model_(std::move(model)), context_(context_for(context, task.model())) {
  // A detector that cannot be had is found out before a large model is loaded.
  std::optional<Model> detector;
  if (const auto file = detector_file(context_, own.vad); !file.empty()) {
    detector = Model::open(context_, file.string(), {.brief = true});
  }
  recogniser_ = model_->load(context_, own, options.session);
  const bool accelerated = recogniser_->placement().is_accelerated();
  if (accelerated) recogniser_ = halving_when_full(context_, std::move(recogniser_));
  readers_ = std::make_unique<Streams>(recogniser_->placement().preparers());
  if (options.callers == Callers::many) {
    const Settings& settings = recogniser_->placement().configuration.settings;
    const auto rows = static_cast<std::size_t>(decoded_together(settings));
    const TurnLimits limits{static_cast<std::size_t>(settings.streams), rows,
                            (accelerated ? rows : 2) * model_->longest()};
    recogniser_ = in_shared_turns(std::move(recogniser_), limits);
  }
  const SpeechPlacement& placement = recogniser_->placement();
  if (detector && placement.runtime) {
    detector_ = std::make_unique<VoiceDetector>(context_, *placement.runtime, *detector);
  }
  start(context_, placement.configuration,
        {.streams = placement.configuration.settings.streams, .window_items = kWindowClips});
}

const std::vector<std::string>& LoadedSpeech::decoder_providers() const {
  const auto& own = recogniser_->placement().providers;
  return own.contains("decoder") ? own.at("decoder") : configuration().providers;
}

Call LoadedSpeech::call(const OptionValues& options) {
  TranscribeOptions given = options.as(model_->options);
  if (given.language.empty()) given.language = model_->options.language;
  const auto asked = std::make_shared<const TranscribeOptions>(std::move(given));
  Call made;
  made.prepare = [this, asked](Item item, std::optional<std::size_t> /*index*/) {
    auto row = std::make_unique<ClipRow>();
    row->asked = asked;
    if (auto* audio = std::get_if<AudioStream>(&item)) {
      row->audio = std::move(*audio);
    } else {
      const auto& clip = task().as<Clip>(item);
      row->audio.open = [samples = clip.samples] { return source_of(samples.data<float>()); };
      row->generated = clip.generated;
    }
    return row;
  };
  std::map<std::string, std::string> rules = model_->rules_for(*asked);
  for (const auto& [role, providers] : recogniser_->placement().providers) {
    rules[role + "_providers"] = fmt::to_string(fmt::join(providers, " "));
  }
  rules["pause"] = asked->pause ? fmt::to_string(asked->pause->count()) : "";
  rules["partial"] = asked->partial ? "on" : "";
  rules["vad"] = detector_ ? detector_->digest() : "";
  made.fingerprint = [this, rules] { return fingerprint(model_->modules.encoder, rules); };
  return made;
}

// Equal shares, so that the streams end together.
std::vector<Batch> LoadedSpeech::batch(std::span<const std::size_t> costs, bool others_busy) {
  const std::size_t count = costs.size();
  const std::size_t streams =
      others_busy ? 1 : std::min<std::size_t>(count, configuration().settings.streams);
  const auto most_rows = static_cast<std::size_t>(decoded_together(configuration().settings));
  std::vector<Batch> batches(std::min(count, streams * divide_up(count, streams * most_rows)));
  for (std::size_t i = 0; i < count; ++i) batches[i * batches.size() / count].push_back(i);
  return batches;
}

void LoadedSpeech::run_batch(std::span<Row* const> rows) {
  readers_->run(rows.size(), [&](std::size_t i) {
    auto& clip = dynamic_cast<ClipRow&>(*rows[i]);
    if (clip.recording) return;
    clip.advance(context_, [&] {
      clip.recording =
          std::make_unique<Recording>(context_, *model_, clip.generated ? nullptr : detector_.get(),
                                      *clip.asked, clip.audio.open(), clip.audio.on_segment);
    });
  });
  std::vector<ClipRow*> clips;
  std::vector<Utterance> utterances;
  for (Row* row : rows) {
    auto& clip = dynamic_cast<ClipRow&>(*row);
    if (clip.complete) continue;
    clips.push_back(&clip);
    utterances.emplace_back(clip.recording->utterance()).generated = clip.generated;
  }
  if (clips.empty()) return;
  std::vector<Heard> heard = recogniser_->recognise(utterances);
  readers_->run(clips.size(), [&](std::size_t i) {
    ClipRow& clip = *clips[i];
    // Endless audio must not gather them.
    if (!clip.audio.on_segment) std::ranges::copy(heard[i].logits, std::back_inserter(clip.logits));
    clip.advance(context_, [&] { clip.recording->accept(std::move(heard[i])); });
  });
}

std::string LoadedSpeech::describe() const {
  return dump_json({{"decoder_providers", decoder_providers()},
                    {"languages", model_->languages()},
                    {"times_words", times_words_}});
}

}  // namespace ortune
