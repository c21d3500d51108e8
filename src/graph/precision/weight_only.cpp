#include <algorithm>
#include <cmath>

#include "graph/precision/linear.h"
#include "graph/precision/precision.h"

namespace ortune {
namespace {

constexpr std::size_t kBlock = 64;
constexpr int kZero = 128;  ///< The operator's zero point when none is given.
constexpr float kTop = 127;

Node product_of(Editor& editor, const Linear& layer) {
  const Tensor matrix = layer.matrix();
  const auto weights = matrix.data<float>();
  const std::size_t blocks = (layer.inputs + kBlock - 1) / kBlock;
  std::vector<std::uint8_t> values(layer.outputs * blocks * kBlock, kZero);
  std::vector<float> scales(layer.outputs * blocks);
  for (std::size_t block = 0; block < blocks; ++block) {
    const std::size_t end = std::min(layer.inputs, (block + 1) * kBlock);
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      float largest = 1e-30F;
      for (std::size_t i = block * kBlock; i < end; ++i) {
        largest = std::max(largest, std::abs(weights[(i * layer.outputs) + j]));
      }
      const float scale = scales[(j * blocks) + block] = largest / kTop;
      for (std::size_t i = block * kBlock; i < end; ++i) {
        values[(j * blocks * kBlock) + i] =
            static_cast<std::uint8_t>(kZero + std::lrint(weights[(i * layer.outputs) + j] / scale));
      }
    }
  }
  const auto size = [](std::size_t value) { return static_cast<std::int64_t>(value); };
  const Shape packed{size(layer.outputs), size(blocks), size(kBlock)};
  return {.op = "MatMulNBits",
          .domain = kMicrosoft,
          .inputs = {layer.node->input(0),
                     editor.add_constant(layer.name + "_weights", tensor_of(values, packed)),
                     editor.add_constant(layer.name + "_scales", tensor_of(scales))},
          .attributes = {{"K", size(layer.inputs)},
                         {"N", size(layer.outputs)},
                         {"bits", size(8)},
                         {"block_size", size(kBlock)},
                         // Activations are rounded too, by block; the CPU has no other fast kernel.
                         {"accuracy_level", size(4)}}};
}

}  // namespace

void weight_only(Document& document) {
  edit(document, [](Editor& editor) {
    for (const Linear& layer : find_linears(editor)) {
      replace_linear(editor, layer, editor.add(layer.name + "_product", product_of(editor, layer)));
    }
  });
}

}  // namespace ortune
