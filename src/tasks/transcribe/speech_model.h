#pragma once

// What transcription needs from a family of models. Everything else about it is shared.

#include <map>
#include <memory>
#include <span>

#include "engine/configure.h"
#include "ortune/transcriber.h"

namespace ortune {

/// A stretch of one clip that a model takes in one piece.
struct Utterance {
  std::span<const float> samples;
  const TranscribeOptions* asked = nullptr;
  std::string language;  ///< That of the clip's earlier words, if it has any.
  /// It is one of a long clip's fixed windows, so it may end in the middle of a word.
  bool is_window = false;
  bool has_speech = false;  ///< A voice detector says so.
  bool is_draft = false;    ///< More of it is coming, so speed matters most.
  bool generated = false;   ///< As in Clip.
};

/// What a model makes of an Utterance. Times count from its start.
struct Heard {
  std::vector<Segment> segments;
  std::size_t reach = 0;  ///< The samples that are done with; at least one.
  std::size_t tokens = 0;
  bool cut_off = false;  ///< As in Transcript::loops.
  std::string language;
  std::vector<float> logits;  ///< Of what was chosen at each step, for the gate.
};

/// Where a model's graphs run.
struct SpeechPlacement {
  [[nodiscard]] bool is_accelerated() const {
    return parse_providers(configuration.providers)[0].is_accelerator();
  }
  /// The threads that read and prepare a batch's audio. With an accelerator, the cores are idle.
  [[nodiscard]] int preparers() const {
    return is_accelerated() ? std::max(configuration.settings.threads, 1) : 1;
  }

  Configuration configuration;  ///< Its providers are the encoder's.
  std::optional<Runtime> runtime;
  std::map<std::string, std::vector<std::string>> providers;  ///< Of the other roles.
};

/// A loaded model. Safe to call from several threads.
class Recogniser {
 public:
  Recogniser() = default;
  Recogniser(const Recogniser&) = delete;
  Recogniser& operator=(const Recogniser&) = delete;
  virtual ~Recogniser() = default;

  /// What is heard in one does not depend on the others.
  [[nodiscard]] virtual std::vector<Heard> recognise(std::span<const Utterance> utterances) = 0;
  [[nodiscard]] virtual const SpeechPlacement& placement() const = 0;
};

/// A model's files and the caller's options, resolved. It needs no runtime.
class SpeechModel {
 public:
  /// Throws if the model is none that transcribes, or the options do not fit it.
  static std::shared_ptr<const SpeechModel> read(const Context& context, const Model& model,
                                                 const TranscribeOptions& options);

  SpeechModel(SpeechModules graphs, TranscribeOptions given)
      : modules(std::move(graphs)), options(std::move(given)) {}
  SpeechModel(const SpeechModel&) = delete;
  SpeechModel& operator=(const SpeechModel&) = delete;
  virtual ~SpeechModel() = default;

  /// The samples of the longest Utterance.
  [[nodiscard]] virtual std::size_t longest() const = 0;
  /// Whether Heard::reach tells where the last whole segment of a window ends.
  [[nodiscard]] virtual bool takes_windows() const { return false; }
  /// The codes that it can be told to listen for.
  [[nodiscard]] virtual std::vector<std::string> languages() const { return {}; }
  /// What a clip is in when nothing has been said; mostly that is not known.
  [[nodiscard]] virtual std::string language_of(const TranscribeOptions& /*asked*/) const {
    return {};
  }
  /// What else decides the text, for the fingerprint. Throws for options that it cannot honour.
  [[nodiscard]] virtual std::map<std::string, std::string> rules_for(
      const TranscribeOptions& asked) const = 0;
  /// Valid inputs for one of its modules. The encoder's are for the start of `samples`.
  [[nodiscard]] virtual Tensors feed(const Model& module, std::span<const float> samples) const = 0;
  /// `own` has the sessions of the other modules. The result must not outlive this.
  [[nodiscard]] virtual std::unique_ptr<Recogniser> load(const Context& context,
                                                         const TranscribeOptions& own,
                                                         const SessionOptions& session) const = 0;

  /// As in TaskKey, for a plan of `modules.encoder`.
  [[nodiscard]] std::map<std::string, std::string> key_options() const;

  SpeechModules modules;
  TranscribeOptions options;
};

inline double seconds_of(std::uint64_t samples) {
  return static_cast<double>(samples) / kSampleRate;
}

}  // namespace ortune
