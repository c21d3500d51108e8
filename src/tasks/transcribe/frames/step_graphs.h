#pragma once

// A transducer's decoder and joiner, as they are loaded. The joiner runs at each step, so whatever
// it computes from only a frame, or from only the decoder's result, is cut off and runs once.

#include "tasks/transcribe/frames/transducer_spec.h"
#include "tasks/transcribe/module_loading.h"

namespace ortune {

/// One of the joiner's two inputs.
struct JoinerInput {
  /// From the encoder's frames or the decoder's results, with a row for each.
  [[nodiscard]] Tensor from(const Tensor& rows) const;

  ValueInfo input;
  std::unique_ptr<Engine> projection;  ///< Null if nothing was cut off.
};

struct StepGraphs {
  void load_decoder(const RoleLoader& loader, const Model& module, const TransducerSpec& spec);
  void load_joiner(const RoleLoader& loader, const Model& module, const TransducerSpec& spec);

  /// Its first output is for the joiner.
  std::unique_ptr<Engine> decoder;
  /// Null if the decoder holds it, and could not be cut. That then gives the logits.
  std::unique_ptr<Engine> joiner;
  JoinerInput frame;
  JoinerInput predicted;
};

}  // namespace ortune
