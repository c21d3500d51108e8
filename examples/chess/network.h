#pragma once

// A network in the shape of Leela Chess Zero's, with random weights: it plays no chess, but costs
// what a real one of its size does. ONNX files are protobuf, of which little is needed to write
// one.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

namespace chess {

inline constexpr std::int64_t kPlanes = 112;
inline constexpr std::int64_t kMoves = 1858;

class Network {
 public:
  Network(int blocks, std::int64_t filters) {
    std::string x = node("Relu", {convolution("planes", kPlanes, filters, 3)});
    for (int block = 0; block < blocks; ++block) {
      const std::string inner = node("Relu", {convolution(x, filters, filters, 3)});
      x = node("Relu", {node("Add", {x, convolution(inner, filters, filters, 3)})});
    }
    const auto head = [&](std::int64_t channels, std::int64_t outputs) {
      const std::string squares = node("Relu", {convolution(x, filters, channels, 1)});
      return node("MatMul",
                  {node("Flatten", {squares}), weights({64 * channels, outputs}, 64 * channels)});
    };
    node("Identity", {head(8, kMoves)}, "policy");
    node("Softmax", {head(4, 3)}, "wdl");
    node("Relu", {head(2, 1)}, "moves_left");
    graph_ += text(2, "chess") + text(11, value("planes", {kPlanes, 8, 8})) +
              text(12, value("policy", {kMoves})) + text(12, value("wdl", {3})) +
              text(12, value("moves_left", {1}));
  }

  [[nodiscard]] std::vector<std::byte> onnx() const {
    const std::string model = number(1, 8) + text(7, graph_) + text(8, number(2, 17));
    const auto* bytes = reinterpret_cast<const std::byte*>(model.data());
    return {bytes, bytes + model.size()};
  }

 private:
  static std::string varint(std::uint64_t n) {
    return n < 128 ? std::string(1, static_cast<char>(n))
                   : static_cast<char>((n % 128) + 128) + varint(n / 128);
  }
  static std::string number(std::uint64_t field, std::uint64_t n) {
    return varint(field * 8) + varint(n);
  }
  static std::string text(std::uint64_t field, const std::string& content) {
    return varint((field * 8) + 2) + varint(content.size()) + content;
  }

  /// Float32 `[batch, sizes...]`.
  static std::string value(const std::string& name, const std::vector<std::int64_t>& sizes) {
    std::string shape = text(1, text(2, "batch"));
    for (const std::int64_t size : sizes) shape += text(1, number(1, size));
    return text(1, name) + text(2, text(1, number(1, 1) + text(2, shape)));
  }

  std::string weights(const std::vector<std::int64_t>& shape, std::int64_t inputs) {
    std::string name = "w" + std::to_string(count_++);
    std::string tensor = number(2, 1) + text(8, name);
    std::size_t size = 1;
    for (const std::int64_t each : shape) {
      tensor += number(1, each);
      size *= each;
    }
    std::normal_distribution normal(0.0F, 1 / std::sqrt(static_cast<float>(inputs)));
    std::vector<float> values(size);
    for (float& each : values) each = normal(random_);
    graph_ += text(
        5, tensor + text(9, {reinterpret_cast<const char*>(values.data()), size * sizeof(float)}));
    return name;
  }

  std::string node(const std::string& op, const std::vector<std::string>& inputs,
                   std::string output = {}, const std::string& attributes = {}) {
    if (output.empty()) output = "v" + std::to_string(count_++);
    std::string fields = text(2, output) + text(4, op) + attributes;
    for (const std::string& input : inputs) fields += text(1, input);
    graph_ += text(1, fields);
    return output;
  }

  std::string convolution(const std::string& x, std::int64_t from, std::int64_t to,
                          std::int64_t side) {
    std::string pads = text(1, "pads") + number(20, 7);
    for (int edge = 0; edge < 4; ++edge) pads += number(8, side / 2);
    return node("Conv", {x, weights({to, from, side, side}, from * side * side)}, {},
                text(5, pads));
  }

  std::string graph_;
  int count_ = 0;
  std::mt19937 random_;
};

}  // namespace chess
