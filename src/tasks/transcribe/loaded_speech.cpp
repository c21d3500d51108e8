#include "tasks/transcribe/loaded_speech.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/json.h"
#include "models/bundle_format.h"
#include "tasks/floats.h"
#include "tasks/transcribe/options.h"
#include "tasks/transcribe/samples.h"
#include "tasks/transcribe/window_batch.h"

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

  /// Takes the tokens of the current window, or with none opens the audio. Then moves to the next
  /// window, or completes the row.
  void advance(const Context& context, const SpeechSpec& spec, const Hypothesis* decoded) {
    try {
      if (decoded == nullptr) {
        recording =
            std::make_unique<Recording>(context, spec, audio.open(), audio.on_segment, rules);
      } else {
        // Endless audio must not gather them.
        if (!audio.on_segment) std::ranges::copy(decoded->logits(), std::back_inserter(logits));
        recording->accept(*decoded);
      }
      if (recording->next_window()) return;
      transcript = recording->finish();
    } catch (const Error& failure) {
      context.throw_if_cancelled();
      error = failure;
    }
    recording.reset();
    complete = true;
  }

  AudioStream audio;
  ClipRules rules;
  bool generated = false;
  std::unique_ptr<Recording> recording;  ///< From its first turn until it is complete.
  bool complete = false;
  Transcript transcript;
  std::vector<float> logits;  ///< Of the chosen tokens.
  std::optional<Error> error;
};

}  // namespace

LoadedSpeech::LoadedSpeech(const Context& context, const Task& task, SpeechSpec spec,
                           const SessionOptions& session)
    : LoadedTask(task),
      spec_(std::move(spec)),
      context_(context_for(context, task.model())),
      network_(context_, spec_, session),
      likely_language_(spec_.tokens.start + 1) {
  const Settings& settings = network_.configuration().settings;
  most_rows_ = decoded_together(settings);
  start(context_, network_.configuration(),
        {.streams = settings.streams, .window_items = kWindowClips});
}

Call LoadedSpeech::call(const OptionValues& options) {
  const TranscribeOptions asked = options.as(spec_.options);
  const ClipRules rules{
      asked.language.empty() ? spec_.language : spec_.language_named(asked.language),
      asked.timestamps};
  Call made;
  made.prepare = [this, rules](Item item, std::optional<std::size_t> /*index*/) {
    auto row = std::make_unique<ClipRow>();
    row->rules = rules;
    if (auto* audio = std::get_if<AudioStream>(&item)) {
      row->audio = std::move(*audio);
    } else {
      const auto& clip = task().as<Clip>(item);
      row->audio.open = [samples = clip.samples] { return source_of(samples.data<float>()); };
      row->generated = clip.generated;
    }
    return row;
  };
  made.fingerprint = [this, rules] {
    const auto joined = [](const auto& list) { return fmt::to_string(fmt::join(list, " ")); };
    const auto& pause = spec_.options.pause;
    return fingerprint(
        spec_.modules.encoder,
        {{"decoder_providers", joined(network_.decoder_providers())},
         {"prompt", joined(spec_.prompt(rules.language.value_or(0), rules.timestamps))},
         {"rules", spec_.rules.describe()},
         {"pause", pause ? fmt::to_string(pause->count()) : ""}});
  };
  return made;
}

// Equal shares, so that the streams end together.
std::vector<Batch> LoadedSpeech::batch(std::span<const std::size_t> costs, bool others_busy) {
  const std::size_t count = costs.size();
  const std::size_t streams =
      others_busy ? 1 : std::min<std::size_t>(count, configuration().settings.streams);
  std::vector<Batch> batches(std::min(count, streams * divide_up(count, streams * most_rows_)));
  for (std::size_t i = 0; i < count; ++i) batches[i * batches.size() / count].push_back(i);
  return batches;
}

void LoadedSpeech::run_batch(std::span<Row* const> rows) {
  std::vector<ClipRow*> clips;
  std::vector<Recording*> recordings;
  for (Row* row : rows) {
    auto& clip = dynamic_cast<ClipRow&>(*row);
    if (!clip.recording) clip.advance(context_, spec_, nullptr);
    if (clip.complete) continue;
    clips.push_back(&clip);
    recordings.push_back(clip.recording.get());
  }
  if (clips.empty()) return;

  std::list<DecoderCache> own;
  std::unique_lock lock(mutex_);
  if (idle_caches_.empty()) idle_caches_.push_back(network_.make_cache(most_rows_));
  own.splice(own.end(), idle_caches_, idle_caches_.begin());
  lock.unlock();
  const std::vector<Hypothesis> decoded = decode_windows(
      {context_, spec_, network_, likely_language_, clips[0]->generated ? kGeneratedTokens : 0},
      own.front(), recordings);
  lock.lock();
  idle_caches_.splice(idle_caches_.begin(), own);
  lock.unlock();
  for (std::size_t i = 0; i < clips.size(); ++i) clips[i]->advance(context_, spec_, &decoded[i]);
}

std::string LoadedSpeech::describe() const {
  return dump_json({{"decoder_providers", network_.decoder_providers()},
                    {"languages", spec_.tokens.language_codes()}});
}

}  // namespace ortune
