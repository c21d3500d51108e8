#pragma once

#include <vector>

#include "ort/value.h"
#include "ortune/model.h"

namespace ortune {

/// A model's large weights and the CPU provider's prepacked forms of them, shared between sessions.
struct SharedWeights {
  SharedWeights(std::shared_ptr<const ort::Library> given, const Model& model);

  void add_to(ort::OrtSessionOptions* options) const;

  std::shared_ptr<const ort::Library> library;
  Tensors tensors;
  std::vector<ort::Value> values;
  ort::Handle<ort::OrtPrepackedWeightsContainer> packed;
};

}  // namespace ortune
