#include "graph/probe_graph.h"

#include <onnx/onnx_pb.h>

#include <random>

#include "base/strings.h"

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

void declare(onnx::ValueInfoProto& value, const NamedTensor& like) {
  value.set_name(like.name);
  auto& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::TensorProto::FLOAT);
  for (const std::int64_t size : like.tensor.shape()) {
    type.mutable_shape()->add_dim()->set_dim_value(size);
  }
}

void add_node(onnx::GraphProto& graph, const NamedTensor& input, const Tensor& weights,
              const NamedTensor& output) {
  declare(*graph.add_input(), input);
  declare(*graph.add_output(), output);
  auto& stored = *graph.add_initializer();
  stored.set_name(input.name + "_weights");
  stored.set_data_type(onnx::TensorProto::FLOAT);
  for (const std::int64_t size : weights.shape()) stored.add_dims(size);
  stored.set_raw_data(std::string(text_of(weights.bytes())));
  auto& node = *graph.add_node();
  node.set_op_type(output.name);
  node.add_input(input.name);
  node.add_input(stored.name());
  node.add_output(output.name);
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
  onnx::ModelProto model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(13);
  model.mutable_graph()->set_name("probe");
  add_node(*model.mutable_graph(), probe.inputs[0], kernels, probe.expected[0]);
  add_node(*model.mutable_graph(), probe.inputs[1], right, probe.expected[1]);
  const std::string bytes = model.SerializeAsString();
  probe.model.assign(bytes_of(bytes).begin(), bytes_of(bytes).end());
  return probe;
}

}  // namespace ortune
