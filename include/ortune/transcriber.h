#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ortune/context.h"
#include "ortune/error.h"
#include "ortune/export.h"
#include "ortune/model.h"
#include "ortune/session_options.h"

namespace ortune {

class LoadedSpeech;

/// All audio in the library is mono, from -1 to 1, at this many samples a second.
inline constexpr int kSampleRate = 16'000;
/// A sample beyond this is refused as damaged, as are NaN and Inf.
inline constexpr float kLoudestSample = 1e6F;

/// Writes the next samples, waiting for at least one, and returns how many; 0 at the end.
using AudioSource = std::function<std::size_t(std::span<float> samples)>;

enum class SpeechKind { whisper, transducer, ctc };

/// The graphs of a speech model.
struct ORTUNE_API SpeechModules {
  /// Whether `model` is one of the modules of a speech model.
  static bool is_speech(const Model& model);
  /// Finds the other modules beside `model`, and fetches them if it is from the Hub. `decoder`
  /// names a module, such as `decoder_merged_quantized`; empty means `model` if that is a decoder,
  /// and otherwise the one in full precision.
  static SpeechModules open(const Context& context, const Model& model,
                            const std::string& decoder = {});

  /// Whether TranscribeOptions::words works. It does not for a Whisper whose attention is fused.
  [[nodiscard]] bool times_words() const;

  Model encoder;
  /// Whisper's is a merged one, or the one for the first tokens. A CTC model's is `encoder` again.
  Model decoder;
  std::optional<Model> decoder_with_past;  ///< Whisper's, unless its decoder is merged.
  std::optional<Model> joiner;             ///< A transducer's, unless its decoder holds it.
  SpeechKind kind = SpeechKind::whisper;
};

struct TranscribeOptions {
  /// A code such as `en`, or `auto` to detect it for each clip. Empty: the language that the model
  /// declares, else `auto`. Only Whisper is told the language.
  std::string language;
  bool translate = false;  ///< Into English. A model that declares this task always does.
  /// Whether each stretch of speech is cut into timed sentences. Whisper may then choose other
  /// words.
  bool timestamps = false;
  /// For live audio: transcribe what has been said as soon as this much quiet follows it.
  std::optional<std::chrono::duration<double>> pause;
  /// How many clips there are at a time. Streams beyond that would idle, so their threads help the
  /// others instead. Unset: one, unless there is a plan or a goal.
  std::optional<int> clips;

  std::string decoder;  ///< As for SpeechModules::open().
  /// The decoder's own providers, shapes and settings, in place of the encoder's. The runtime, the
  /// plan, the threads, the streams and the batch are always those of the whole model.
  std::optional<SessionOptions> decoder_session;

  /// Whisper never retries a window, and decodes greedily even if its files ask for beam search or
  /// for another rule that ortune lacks. Without this, such a model is refused.
  bool greedy = false;

  /// The voice detector: a Silero VAD file, or `none`. Empty: ORTUNE_VAD, or else the default one,
  /// which is fetched on first use.
  std::string vad;
  bool words = false;  ///< Whether to time each word.
  /// Whether a sink also gets drafts while a live speaker is talking. `pause` is then 0.7 s unless
  /// it is set.
  bool partial = false;
  /// For Whisper, text that is taken to come before the audio. For a transducer, words to favour.
  std::string prompt;
  std::optional<SessionOptions> joiner_session;  ///< As `decoder_session`.
};

/// For one clip, in the place of the Transcriber's own.
struct ClipOptions {
  std::optional<std::string> language;
  std::optional<bool> timestamps;
  std::optional<bool> words;
  std::optional<std::string> prompt;
};

struct Word {
  double start = 0;
  double end = 0;
  std::string text;        ///< With its punctuation, and with a leading space as in Segment.
  double probability = 0;  ///< The mean of its tokens'.
};

struct Segment {
  double start = 0;  ///< In seconds from the start of the audio.
  double end = 0;
  /// With the space that leads it in most languages, so that segments can be joined as they are.
  /// Free of control characters, and never blank unless it is `partial`.
  std::string text;
  std::vector<Word> words;  ///< Only with TranscribeOptions::words.
  /// It is a draft, which the next segment replaces. A blank one takes the last draft back.
  bool partial = false;
};

struct Transcript {
  std::string text;
  std::vector<Segment> segments;
  std::string language;  ///< Empty if it was to be detected, and nothing was said.
  double seconds = 0;    ///< Of audio.
  std::size_t tokens = 0;
  /// How often the model was cut off, in a loop or at its length limit. Words may be missing there.
  std::size_t loops = 0;
  std::optional<std::vector<Word>> words;  ///< Those of all segments, if they were asked for.
};

/// What became of one of many clips.
struct ClipResult {
  std::size_t index = 0;
  Transcript transcript;
  std::optional<Error> error;  ///< What opening or reading the clip threw.
};

/// Turns speech into text with Whisper, a transducer such as Parakeet, or a CTC model. Cheap to
/// copy, and safe to call from several threads.
class ORTUNE_API Transcriber {
 public:
  /// `model` is any of the modules; Model::open() gives the encoder of a folder or repository.
  Transcriber(const Context& context, const Model& model, const TranscribeOptions& options = {},
              const SessionOptions& session = {});

  [[nodiscard]] Transcript transcribe(std::span<const float> samples) const;

  /// Reads audio of any length in constant memory. `on_segment` is given each segment as soon as it
  /// is known, and unless it is empty, the result has no text or segments of its own.
  Transcript stream(const AudioSource& audio,  // NOLINT(modernize-use-nodiscard)
                    const std::function<void(const Segment&)>& on_segment,
                    const ClipOptions& options = {}) const;

  /// Spreads clips over the streams, and decodes several at once in each, which is much faster than
  /// one by one. `open` is called from any thread, and `on_result` in order, one call at a time.
  void transcribe_all(std::size_t count, const std::function<AudioSource(std::size_t)>& open,
                      const std::function<void(ClipResult)>& on_result) const;

  /// The codes that TranscribeOptions::language takes.
  [[nodiscard]] std::vector<std::string> languages() const;
  [[nodiscard]] const SpeechModules& modules() const noexcept;
  /// Its providers are the encoder's.
  [[nodiscard]] const Configuration& configuration() const noexcept;
  [[nodiscard]] const std::vector<std::string>& decoder_providers() const noexcept;
  /// A hash of everything that affects the text beyond the `exact` tolerance.
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::shared_ptr<LoadedSpeech> impl_;
};

}  // namespace ortune
