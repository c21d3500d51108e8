#pragma once

// A transducer's decoder and joiner, as they are loaded. The joiner runs at each step, so whatever
// it computes from only a frame, or from only the decoder's result, is cut off and runs once.

#include "tasks/transcribe/frames/device_steps.h"

namespace ortune {

/// One of the joiner's two inputs.
struct JoinerInput {
  /// From the encoder's frames or the decoder's results, with a row for each.
  [[nodiscard]] Tensor from(const Tensor& rows) const;

  ValueInfo input;
  std::unique_ptr<Engine> projection;  ///< Null if nothing was cut off.
};

class StepGraphs {
 public:
  void load_decoder(const RoleLoader& loader, const Model& module, const TransducerSpec& spec);
  void load_joiner(const RoleLoader& loader, const Model& module, const TransducerSpec& spec);

  /// Its first output is for the joiner.
  std::unique_ptr<Engine> decoder;
  /// Null if the decoder holds it, and could not be cut. That then gives the logits.
  std::unique_ptr<Engine> joiner;
  JoinerInput frame;
  JoinerInput predicted;
  /// Set if the graphs are for DeviceSteps.
  std::unique_ptr<DeviceRows> device_rows;

 private:
  void load_host_decoder(const RoleLoader& loader, const Model& module, const TransducerSpec& spec);

  /// Set while the decoder is for DeviceSteps, in case its joiner turns out to run elsewhere.
  std::function<void()> reload_decoder_;
};

}  // namespace ortune
