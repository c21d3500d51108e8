#include "tasks/transcribe/loaded_speech.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/copy.h"
#include "base/json.h"
#include "engine/configure.h"
#include "models/bundle_format.h"
#include "tasks/transcribe/options.h"
#include "tasks/transcribe/samples.h"
#include "tasks/transcribe/window_batch.h"

namespace ortune {
namespace {

/// With more rows, a step's time is all in their own keys and values, and only memory grows.
constexpr int kMostRows = 16;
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
    const Tensor numbers(DataType::float32, {std::ssize(logits)});
    copy_block(logits, numbers.mutable_data<float>().begin());
    return {{"text", Tensor::from_strings({transcript.text}, {})}, {"logits", numbers}};
  }

  /// Takes the tokens of the current window, or with none opens the audio. Then moves to the next
  /// window, or completes the row.
  void advance(const Context& context, const SpeechSpec& spec, const Hypothesis* decoded) {
    try {
      if (decoded == nullptr) {
        recording =
            std::make_unique<Recording>(context, spec, audio.open(), audio.on_segment, options);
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
  ClipOptions options;
  bool generated = false;
  std::unique_ptr<Recording> recording;  ///< From its first turn until it is complete.
  bool complete = false;
  Transcript transcript;
  std::vector<float> logits;  ///< Of the chosen tokens.
  std::optional<Error> error;
};

std::unique_ptr<ClipRow> clip_row(AudioStream audio, const ClipOptions& options) {
  auto row = std::make_unique<ClipRow>();
  row->audio = std::move(audio);
  row->options = options;
  return row;
}

}  // namespace

LoadedSpeech::LoadedSpeech(const Context& context, const TranscribeTask& task,
                           const SessionOptions& session)
    : task_(std::static_pointer_cast<const TranscribeTask>(task.shared_from_this())),
      context_(context_for(context, task.model())),
      network_(context_, task.speech(), session),
      most_rows_(network_.configuration().settings.batch > 0
                     ? std::min(network_.configuration().settings.batch, kMostRows)
                     : kMostRows),
      likely_language_(task.speech().tokens.start + 1),
      pipeline_(
          context_, *this,
          {.streams = network_.configuration().settings.streams, .window_items = kWindowClips}) {}

std::unique_ptr<Row> LoadedSpeech::prepare(AudioStream audio, const ClipOptions& options) {
  return clip_row(std::move(audio), options);
}

Call LoadedSpeech::call(const OptionValues& options) {
  const SpeechSpec& spec = task_->speech();
  const TranscribeOptions asked = options.as(spec.options);
  std::ignore = spec.language_named(asked.language);
  const ClipOptions clip{asked.language, asked.timestamps};
  Call made;
  made.prepare = [this, clip](Item item, std::optional<std::size_t> /*index*/) {
    if (auto* audio = std::get_if<AudioStream>(&item)) return clip_row(std::move(*audio), clip);
    const auto& whole = task_->as<Clip>(item);
    auto row =
        clip_row({[samples = whole.samples] { return source_of(samples.data<float>()); }}, clip);
    row->generated = whole.generated;
    return row;
  };
  made.fingerprint = [this, clip] { return fingerprint(clip); };
  return made;
}

// Equal shares, so that the streams end together.
std::vector<Batch> LoadedSpeech::batch(std::span<const std::size_t> costs, bool others_busy) {
  const std::size_t count = costs.size();
  const std::size_t streams =
      others_busy ? 1 : std::min<std::size_t>(count, configuration().settings.streams);
  return batches_in_order(count,
                          divide_up(count, streams * divide_up(count, streams * most_rows_)));
}

void LoadedSpeech::run(std::span<Row* const> rows) {
  const SpeechSpec& spec = task_->speech();
  std::vector<ClipRow*> clips;
  std::vector<Recording*> recordings;
  for (Row* row : rows) {
    auto& clip = dynamic_cast<ClipRow&>(*row);
    if (!clip.recording) clip.advance(context_, spec, nullptr);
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
      {context_, spec, network_, likely_language_, clips[0]->generated ? kGeneratedTokens : 0},
      own.front(), recordings);
  lock.lock();
  idle_caches_.splice(idle_caches_.begin(), own);
  lock.unlock();
  for (std::size_t i = 0; i < clips.size(); ++i) clips[i]->advance(context_, spec, &decoded[i]);
}

std::vector<std::string> LoadedSpeech::languages() const {
  std::vector<std::string> codes;
  for (const auto& [token, code] : task_->speech().tokens.languages) codes.push_back(code);
  if (codes.empty()) codes.emplace_back("en");
  std::ranges::sort(codes);
  return codes;
}

std::string LoadedSpeech::describe() const {
  Json members;
  members["decoder_providers"] = network_.decoder_providers();
  members["languages"] = languages();
  return members.dump();
}

std::string LoadedSpeech::fingerprint(const ClipOptions& options) const {
  const SpeechSpec& spec = task_->speech();
  const auto language = options.language ? spec.language_named(*options.language) : spec.language;
  const std::vector<Token> prompt =
      spec.prompt(language.value_or(0), options.timestamps.value_or(spec.options.timestamps));
  TaskKey key = task_->use().key;
  key.options["decoder_providers"] = fmt::to_string(fmt::join(network_.decoder_providers(), " "));
  key.options["prompt"] = fmt::to_string(fmt::join(prompt, " "));
  key.options["rules"] = spec.rules.describe();
  if (spec.options.pause) key.options["pause"] = fmt::to_string(spec.options.pause->count());
  return fingerprint_of(spec.modules.encoder, key, configuration());
}

}  // namespace ortune
