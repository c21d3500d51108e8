#pragma once

// The greedy search of RNN-T and TDT.

#include "tasks/transcribe/frames/pieces.h"
#include "tasks/transcribe/frames/step_graphs.h"

namespace ortune {

struct Transducer {
  /// One utterance.
  struct Input {
    Tensor frames;  ///< Float32 `[1, width, frames]`.
    std::size_t count = 0;
    std::string_view prompt;
    DeviceTensor on_device;  ///< The frames, if the encoder has left them there.
  };

  /// All advance in one call a step, because a step's time goes into reading the weights.
  [[nodiscard]] std::vector<Emissions> decode(std::span<const Input> inputs) const;

  const TransducerSpec& spec;
  const Pieces& pieces;
  const StepGraphs& graphs;
};

}  // namespace ortune
