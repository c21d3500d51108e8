#include "graph/probe_graph.h"

#include <random>

#include "base/strings.h"
#include "graph/document.h"

namespace ortune {
namespace {

constexpr std::size_t kChannels = 8;
constexpr std::size_t kSide = 8;
constexpr std::size_t kKernel = 3;
constexpr std::size_t kOutSide = kSide - kKernel + 1;
constexpr std::size_t kWidth = 16;

Tensor zeros(std::initializer_list<std::size_t> sizes) {
  return {DataType::float32, Shape(sizes.begin(), sizes.end())};
}

Tensor small_numbers(std::initializer_list<std::size_t> sizes, std::minstd_rand& random) {
  Tensor tensor = zeros(sizes);
  for (float& value : tensor.mutable_data<float>()) value = static_cast<float>(random() % 5) - 2;
  return tensor;
}

Tensor convolve(std::span<const float> image, std::span<const float> kernels) {
  Tensor result = zeros({1, kChannels, kOutSide, kOutSide});
  const std::span<float> sums = result.mutable_data<float>();
  constexpr std::size_t kTaps = kChannels * kKernel * kKernel;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    for (std::size_t tap = 0; tap < kTaps; ++tap) {
      const std::size_t channel = tap / (kKernel * kKernel);
      const std::size_t y = (i / kOutSide % kOutSide) + (tap / kKernel % kKernel);
      const std::size_t x = (i % kOutSide) + (tap % kKernel);
      sums[i] += image[(((channel * kSide) + y) * kSide) + x] *
                 kernels[(i / (kOutSide * kOutSide) * kTaps) + tap];
    }
  }
  return result;
}

Tensor multiply(std::span<const float> left, std::span<const float> right) {
  Tensor result = zeros({kWidth, kWidth});
  const std::span<float> sums = result.mutable_data<float>();
  for (std::size_t i = 0; i < sums.size(); ++i) {
    for (std::size_t k = 0; k < kWidth; ++k) {
      sums[i] += left[(i / kWidth * kWidth) + k] * right[(k * kWidth) + (i % kWidth)];
    }
  }
  return result;
}

Declaration declaration_of(const NamedTensor& like) {
  std::vector<Dimension> shape;
  for (const std::int64_t size : like.tensor.shape()) shape.push_back({.size = size});
  return {{.name = like.name, .type = like.tensor.type(), .shape = shape}};
}

void add_node(Graph& graph, const NamedTensor& input, const Tensor& weights,
              const NamedTensor& output) {
  graph.inputs.push_back(declaration_of(input));
  graph.outputs.push_back(declaration_of(output));
  const std::string stored = input.name + "_weights";
  graph.initializers[stored] = {weights};
  graph.nodes.push_back(
      {.op = output.name, .inputs = {input.name, stored}, .outputs = {output.name}});
}

}  // namespace

ProbeGraph make_probe_graph() {
  std::minstd_rand random;
  const Tensor image = small_numbers({1, kChannels, kSide, kSide}, random);
  const Tensor kernels = small_numbers({kChannels, kChannels, kKernel, kKernel}, random);
  const Tensor left = small_numbers({kWidth, kWidth}, random);
  const Tensor right = small_numbers({kWidth, kWidth}, random);
  // Each output is named after its operator.
  ProbeGraph probe{.inputs = {{"image", image}, {"matrix", left}},
                   .expected = {{"Conv", convolve(image.data<float>(), kernels.data<float>())},
                                {"MatMul", multiply(left.data<float>(), right.data<float>())}}};
  Document model{.graph = {.name = "probe"}, .opsets = {{"", 13}}};
  add_node(model.graph, probe.inputs[0], kernels, probe.expected[0]);
  add_node(model.graph, probe.inputs[1], right, probe.expected[1]);
  ExternalFiles none;
  const std::string bytes = model.serialise(none);
  probe.model.assign(bytes_of(bytes).begin(), bytes_of(bytes).end());
  return probe;
}

}  // namespace ortune
