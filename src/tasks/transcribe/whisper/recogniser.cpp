#include "tasks/transcribe/whisper/recogniser.h"

#include <algorithm>

#include "base/stage_timer.h"
#include "media/audio/activity.h"
#include "tasks/task.h"
#include "tasks/transcribe/samples.h"

namespace ortune {
namespace {

/// Some of a hypothesis's tokens, and the samples that they are for.
struct TimedTokens {
  std::size_t first = 0;
  std::size_t end = 0;
  std::size_t from = 0;
  std::size_t to = 0;
};

/// The text between each two timestamps. It sets `reach` to how far they go.
std::vector<TimedTokens> between_timestamps(const SpeechSpec& spec, std::span<const Token> tokens,
                                            std::size_t samples, std::size_t& reach) {
  const Token first = spec.tokens.first_timestamp();
  const auto time_at = [&](std::size_t at) { return (tokens[at] - first) * SpeechTokens::kTick; };
  std::vector<TimedTokens> parts;
  std::size_t opening = 0;
  for (std::size_t at = 1; at < tokens.size(); ++at) {
    if (tokens[at] < first) continue;
    if (tokens[at - 1] < first) parts.push_back({opening, at, time_at(opening), time_at(at)});
    opening = at;
  }
  reach = samples;
  if (parts.empty() && !tokens.empty()) return {{0, tokens.size(), time_at(0), samples}};
  // A segment that was left open is decoded again, whole, in the next window. A lone timestamp at
  // the end says that there is nothing more.
  if (!parts.empty() && parts.back().end + 1 < tokens.size() && parts.back().to > 0) {
    reach = std::min(parts.back().to, samples);
  }
  return parts;
}

}  // namespace

WhisperRecogniser::WhisperRecogniser(Context context, const SpeechSpec& spec,
                                     const SpeechModel& model, const TranscribeOptions& own,
                                     const SessionOptions& session)
    : context_(std::move(context)),
      spec_(spec),
      network_(context_, spec, model, own, session),
      likely_language_(spec.tokens.start + 1),
      preparers_(network_.placement().preparers()) {}

std::optional<Tensor> WhisperRecogniser::features_of(const Utterance& utterance) const {
  context_.throw_if_cancelled();
  const StageTimer timer(context_, Step::preprocessing);
  Tensor features = spec_.mel.features_of(utterance.samples);
  if (!utterance.has_speech &&
      is_steady(spec_.mel, features.data<float>(), utterance.samples.size())) {
    return std::nullopt;
  }
  return features;
}

AudioWindow WhisperRecogniser::window_for(const Utterance& utterance, EncodedAudio audio) const {
  // Timestamps tell where the next window starts, if this one ends in the middle of a word.
  const bool timestamps =
      spec_.rules.timestamps || utterance.asked->timestamps || utterance.is_window;
  AudioWindow window{
      .audio = std::move(audio),
      .prompt = spec_.prompt_for(*utterance.asked, timestamps),
      .seconds = seconds_of(utterance.samples.size()),
      .forced_tokens = utterance.generated ? kGeneratedTokens : 0,
      .may_retry = !utterance.asked->greedy && !utterance.is_draft && !utterance.generated};
  if (!window.prompt.language) {
    window.prompt.language = spec_.tokens.language_of(utterance.language);
  }
  return window;
}

void WhisperRecogniser::decode(std::vector<AudioWindow*> windows) {
  if (windows.empty()) return;
  const std::unique_ptr<DecoderRows> rows =
      network_.decoder().make_rows(decoded_together(placement().configuration.settings));
  // The temperatures of Whisper's reference.
  for (const float temperature : {0.0F, 0.2F, 0.4F, 0.6F, 0.8F, 1.0F}) {
    decode_windows({context_, spec_, likely_language_, temperature}, *rows, windows);
    std::erase_if(windows, [](const AudioWindow* window) {
      return !window->may_retry || !window->best || !window->best->needs_retry();
    });
  }
}

Heard WhisperRecogniser::heard_in(const Utterance& utterance, const AudioWindow& window) {
  const std::size_t samples = utterance.samples.size();
  if (!window.best) return {.reach = samples};
  const Hypothesis& hypothesis = *window.best;
  Heard heard{.reach = samples, .language = "en", .logits = hypothesis.logits()};
  if (window.prompt.language) heard.language = spec_.tokens.languages.at(*window.prompt.language);
  if (hypothesis.is_invented()) return heard;
  const std::vector<Token>& tokens = hypothesis.tokens();
  std::vector<TimedTokens> parts{{0, tokens.size(), 0, samples}};
  if (window.prompt.timestamps) parts = between_timestamps(spec_, tokens, samples, heard.reach);
  // What a full window did not reach is decoded again in the next.
  heard.cut_off = hypothesis.looped() || (hypothesis.is_full() && heard.reach == samples);
  // What the model places after the end of the audio, it has made up.
  std::erase_if(parts, [&](const TimedTokens& part) { return part.from >= samples; });

  std::vector<SaidToken> said;
  std::vector<std::size_t> ends;
  for (const TimedTokens& part : parts) {
    std::vector<Token> text;
    for (std::size_t at = part.first; at < part.end; ++at) {
      if (tokens[at] >= spec_.tokens.end) continue;
      text.push_back(tokens[at]);
      said.push_back({tokens[at], hypothesis.probability(at)});
    }
    ends.push_back(said.size());
    heard.segments.push_back({seconds_of(part.from), seconds_of(part.to), spec_.text_of(text)});
  }
  heard.tokens = said.size();
  if (!utterance.asked->words || utterance.is_draft || said.empty()) return heard;
  std::call_once(aligner_loaded_,
                 [&] { aligner_ = std::make_unique<Aligner>(context_, spec_, placement()); });
  aligner_->time(window.prompt, window.audio.hidden, samples, said);
  for (std::size_t i = 0, first = 0; i < ends.size(); first = ends[i++]) {
    heard.segments[i].words =
        words_of(spec_, std::span(said).subspan(first, ends[i] - first), heard.language);
  }
  return heard;
}

std::vector<Heard> WhisperRecogniser::recognise(std::span<const Utterance> utterances) {
  std::vector<std::optional<Tensor>> features(utterances.size());
  preparers_.run(utterances.size(),
                 [&](std::size_t i) { features[i] = features_of(utterances[i]); });
  std::vector<std::size_t> sounding;
  std::vector<Tensor> sounds;
  for (std::size_t i = 0; const auto& each : features) {
    if (each) {
      sounding.push_back(i);
      sounds.push_back(*each);
    }
    ++i;
  }
  // Words are timed on the CPU.
  const bool to_host = std::ranges::any_of(
      utterances, [](const Utterance& each) { return each.asked->words && !each.is_draft; });
  std::vector<AudioWindow> windows(utterances.size());
  std::vector<AudioWindow*> open;
  for (EncodedAudio& audio : network_.encode(sounds, to_host)) {
    const std::size_t i = sounding[open.size()];
    open.push_back(&(windows[i] = window_for(utterances[i], std::move(audio))));
  }
  decode(open);
  std::vector<Heard> all;
  all.reserve(windows.size());
  for (std::size_t i = 0; i < windows.size(); ++i) {
    all.push_back(heard_in(utterances[i], windows[i]));
  }
  return all;
}

}  // namespace ortune
