#include "graph/kernels/position_tables.h"

#include "graph/kernels/layers.h"
#include "graph/shapes/from_sizes.h"

namespace ortune {

bool PositionTables::take(const std::string& positions) {
  // A little over 30 s in frames of 80 ms. The table is smaller than the weights of a wide layer.
  constexpr std::int64_t kFrames = 384;
  if (taken_.contains(positions)) return true;
  Editor& editor = match_.editor;
  Node* layer = editor.producer(positions);
  const auto weights = match_.weights(layer);
  std::vector<std::string> wanted{positions};
  if (weights) wanted.push_back(layer->input());
  const Tensors known = sample_from_sizes(match_, wanted, kFrames, evaluate_);
  if (known.empty()) return false;
  const Shape& shape = known[0].tensor.shape();
  if (shape.size() < 3 || shape[1] != (2 * kFrames) - 1) return false;
  taken_.insert(positions);
  if (!weights || shape.size() != 3 || shape[0] != 1) return true;

  const auto outputs = static_cast<std::size_t>(shape[2]);
  const AffineLayer plain{.weights = *weights,
                          .scales = std::vector<float>(outputs, 1),
                          .bias = std::vector<float>(outputs)};
  const PackedLayer packed = pack_layer(std::array{LayerPart{&plain}}, outputs, panel_);
  const NodeBuilder make{editor, positions};
  std::string& encodings = encodings_[layer->input()];
  if (encodings.empty()) encodings = make.constant(known[1].tensor);
  const Operands inputs{{"input", layer->input()},
                        {"weights", make.constant(packed.weights)},
                        {"bias", make.constant(tensor_of(packed.bias))},
                        {"known_inputs", encodings},
                        {"known_outputs", make.constant(known[0].tensor)}};
  editor.replace(*layer,
                 fused_node(editor, fused::kPositionDense, inputs, {{"output", positions}},
                            {.columns = shape[2], .panel = static_cast<std::int64_t>(panel_)}));
  return true;
}

}  // namespace ortune
