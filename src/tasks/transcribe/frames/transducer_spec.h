#pragma once

// What the graphs and the model's files say about a NeMo transducer.

#include "ortune/transcriber.h"

namespace ortune {

// The inputs of the decoder and the joiner, apart from the states.
inline constexpr const char* kEncoded = "encoder_outputs";
inline constexpr const char* kPredicted = "decoder_outputs";
inline constexpr const char* kTargets = "targets";
inline constexpr const char* kTargetLength = "target_length";

struct TransducerSpec {
  /// Throws if the graphs are not NeMo's.
  static TransducerSpec read(const SpeechModules& modules);

  /// Valid inputs for the decoder or the joiner.
  [[nodiscard]] Tensors sample(const Model& module, std::int64_t rows = 1) const;

  /// The exporter's names for these are accidents, so they are known by their order.
  std::vector<std::string> states;
  std::vector<std::string> next_states;
  std::int64_t layers = 0;
  std::int64_t width = 0;  ///< Of a layer's state.
  std::size_t most_on_a_frame = 10;
};

/// For a state, which is `[layers, batch, width]`.
bool has_fixed_batch(const ValueInfo& state);
/// Whether a decoder or a joiner can step several utterances at once, each as it would alone.
bool takes_rows(const GraphInfo& graph);

[[noreturn]] void reject_module(const Model& module, const std::string& cause);

}  // namespace ortune
