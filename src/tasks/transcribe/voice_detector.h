#pragma once

#include "engine/engine.h"
#include "ortune/transcriber.h"

namespace ortune {

/// Silero VAD, in any of its three signatures. Safe to call from several threads.
class VoiceDetector {
 public:
  static constexpr std::size_t kFrame = 512;

  /// Of one clip.
  struct State {
    Tensors recurrent;
    std::vector<float> context;  ///< The end of the last frame.
  };

  VoiceDetector(const Context& context, const Runtime& runtime, const Model& model);

  /// Appends the probability of speech in each frame of `samples`, which are whole frames.
  void listen(std::span<const float> samples, State& state,
              std::vector<float>& probabilities) const;

  [[nodiscard]] const std::string& digest() const { return engine_.model().digest(); }

 private:
  struct Signature {
    const char* input;
    std::vector<const char*> states;
    Shape state_shape;
    std::vector<std::string> outputs;  ///< The probabilities, and then the states.
    std::size_t context = 0;
    bool takes_many = false;  ///< The rows of a call are frames that follow each other.
  };

  static Signature signature_of(const Model& model);

  Signature signature_;
  bool takes_rate_;
  Engine engine_;
};

}  // namespace ortune
