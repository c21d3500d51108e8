#pragma once

// The greedy search of RNN-T and TDT, over NeMo's decoder and joiner or its joined decoder.

#include "engine/engine.h"
#include "tasks/transcribe/frames/pieces.h"

namespace ortune {

/// What the graphs and the model's files say about a transducer.
struct TransducerSpec {
  /// Throws if the graphs are not NeMo's.
  static TransducerSpec read(const SpeechModules& modules);

  /// Valid inputs for the decoder or the joiner.
  [[nodiscard]] Tensors sample(const Model& module) const;

  /// The exporter's names for these are accidents, so they are known by their order.
  std::vector<std::string> states;
  std::vector<std::string> next_states;
  std::int64_t layers = 0;
  std::int64_t width = 0;  ///< Of a layer's state.
  std::size_t most_on_a_frame = 10;
};

struct Transducer {
  /// One utterance.
  struct Input {
    Tensor frames;  ///< Float32 `[1, width, frames]`.
    std::size_t count = 0;
    std::string_view prompt;
  };

  /// All advance in one call a step, because a step's time goes into reading the weights.
  [[nodiscard]] std::vector<Emissions> decode(std::span<const Input> inputs) const;

  const TransducerSpec& spec;
  const Pieces& pieces;
  const Engine& decoder;
  const Engine* joiner = nullptr;  ///< Null if the decoder holds it.
};

/// A tensor of these numbers, in the input's own type.
Tensor integers_for(const ValueInfo& input, const std::vector<std::int64_t>& numbers, Shape shape);

}  // namespace ortune
