// The conditions under which ONNX Runtime's CUDA provider picks each fused attention kernel, from
// its source in onnxruntime/contrib_ops/cuda/bert. docs/gpu-graphs.md has the same table.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/version_number.h"
#include "graph/gpu/gpu.h"
#include "graph/ops/operator.h"
#include "graph/passes/attention_match.h"

namespace ortune {
namespace {

enum class BiasRule : std::uint8_t { none, aligned, any };

struct CudaKernel {
  std::string_view name;
  std::string_view operators = "Attention MultiHeadAttention PackedMultiHeadAttention";
  int least_sm = 0;
  int most_sm = INT32_MAX;
  std::string_view since = "0";  ///< The first release that picks it unasked.
  bool takes_lengths = false;
  bool takes_causal = true;
  BiasRule bias = BiasRule::none;
  std::string_view widths;  ///< Of a head. If empty, any multiple of 8 up to `widest`.
  std::int64_t widest = 256;
  std::int64_t shortest = 1;
  std::int64_t longest = INT64_MAX;
};

// In the order in which they are tried. All are for float16.
constexpr auto kCudaKernels = std::to_array<CudaKernel>({
    {.name = "cuDNN's kernel",
     .operators = "MultiHeadAttention",
     .least_sm = 90,
     .since = "1.28",
     .takes_lengths = true,
     .bias = BiasRule::any},
    {.name = "cuDNN's kernel",
     .operators = "Attention",
     .least_sm = 90,
     .since = "1.29",
     .takes_lengths = true,
     .bias = BiasRule::any},
    {.name = "flash attention",
     .operators = "MultiHeadAttention PackedMultiHeadAttention",
     .least_sm = 80},
    {.name = "flash attention", .operators = "Attention", .least_sm = 80, .shortest = 513},
    {.name = "TensorRT's kernel",
     .least_sm = 75,
     .most_sm = 89,
     .takes_lengths = true,
     .takes_causal = false,
     .widths = "32 64",
     .longest = 384},
    {.name = "TensorRT's flash kernel",
     .least_sm = 75,
     .most_sm = 89,
     .takes_lengths = true,
     .takes_causal = false,
     .widths = "16 32 40 64 80 128 160 256",
     .shortest = 385},
    {.name = "the memory-efficient kernel",
     .least_sm = 53,
     .bias = BiasRule::aligned,
     .widest = 1024},
});

constexpr std::array kCheckedGpus{75, 80, 86, 89, 90, 100, 120};
/// Tried for a dynamic length. They lie on each side of every limit above.
constexpr std::array<std::int64_t, 6> kCheckedLengths{16, 21, 392, 397, 520, 525};

struct CudaLayer {
  std::string op;
  std::int64_t width = 0;  ///< Of a head.
  bool has_lengths = false;
  bool has_bias = false;
  bool causal = false;
  Ints lengths;  ///< That it may be run with.
};

/// The first condition that is not met, with the number of those that are. Empty if all are.
std::pair<int, std::string> unmet(const CudaKernel& kernel, const CudaLayer& layer,
                                  std::int64_t length) {
  if (layer.has_lengths && !kernel.takes_lengths) return {0, "takes no lengths"};
  if (layer.has_bias && kernel.bias == BiasRule::none) return {0, "takes no bias"};
  if (layer.causal && !kernel.takes_causal) return {0, "is not causal"};
  if (length < kernel.shortest || length > kernel.longest) return {1, "is for other lengths"};
  if (kernel.widths.empty() ? layer.width % 8 != 0 || layer.width > kernel.widest
                            : !ops::position_in(kernel.widths, std::to_string(layer.width))) {
    return {2, fmt::format("takes no heads of width {}", layer.width)};
  }
  if (layer.has_bias && kernel.bias == BiasRule::aligned && length % 8 != 0) {
    return {3, "takes a bias only if the length is a multiple of 8"};
  }
  return {};
}

/// What keeps the layer from the kernel that comes closest; empty if it gets one.
std::string why_unfused(const CudaLayer& layer, int sm, const std::string& release,
                        std::int64_t length) {
  std::pair<int, std::string> closest{-1, ""};
  for (const CudaKernel& kernel : kCudaKernels) {
    if (!ops::position_in(kernel.operators, layer.op) || sm < kernel.least_sm ||
        sm > kernel.most_sm) {
      continue;
    }
    auto [met, problem] = unmet(kernel, layer, length);
    if (problem.empty() && !release.empty() && is_older(release, kernel.since)) {
      met = 2;
      problem = fmt::format("needs ONNX Runtime {}", kernel.since);
    }
    if (problem.empty()) return {};
    if (met > closest.first) closest = {met, fmt::format("{} {}", kernel.name, problem)};
  }
  return closest.second;
}

std::string why_unfused_anywhere(const CudaLayer& layer, const std::string& release) {
  std::map<std::string, std::vector<std::string>> gpus;  // By reason.
  for (const int sm : kCheckedGpus) {
    for (const std::int64_t length : layer.lengths) {
      const std::string why = why_unfused(layer, sm, release, length);
      if (why.empty()) continue;
      gpus[why].push_back(fmt::format("sm_{}", sm));
      break;
    }
  }
  std::vector<std::string> parts;
  parts.reserve(gpus.size());
  for (const auto& [why, names] : gpus) {
    parts.push_back(names.size() == kCheckedGpus.size()
                        ? why
                        : fmt::format("on {}, {}", fmt::join(names, ", "), why));
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

Ints lengths_to_check(const Matcher& match, const Node& node, bool is_packed) {
  const Sizes shape = match.facts[node.input()].shape.value_or(Sizes());
  if (!is_packed && shape.size() > 1 && shape[1].is_known()) return {shape[1].factor};
  Ints lengths(kCheckedLengths.begin(), kCheckedLengths.end());
  if (is_packed && match.editor.producer(node.input("attention_bias"), "Pad") != nullptr) {
    std::erase_if(lengths,
                  [](std::int64_t each) { return each % 8 != 0; });  // As `packed` pads it.
  }
  return lengths;
}

MatchResult check_cuda_layer(const Matcher& match, const Node& node, const std::string& release) {
  if (node.is("Softmax") && weighs_values(match.editor, node)) {
    return MatchResult::miss("it is not one operator");
  }
  if (node.domain != kMicrosoft || !ops::position_in(CudaKernel().operators, node.op)) return {};
  if (match.facts[node.input()].type != DataType::float16) {
    return MatchResult::miss("it computes in FP32");
  }
  const bool is_packed = node.op == "PackedMultiHeadAttention";
  const std::string mask = is_packed ? "" : node.input("mask");
  if (!is_packed && !node.input("past").empty()) return MatchResult::miss("it has a KV cache");
  if (match.facts[mask].rank() > 1) {
    return MatchResult::miss("its mask is a matrix, and not lengths");
  }
  const std::int64_t columns = match.facts[node.output()].width();
  const std::int64_t heads = node.integer("num_heads", 0);
  if (columns == 0 || heads <= 0) return MatchResult::miss("the width of its heads is not known");
  const std::string why =
      why_unfused_anywhere({.op = node.op,
                            .width = columns / heads,
                            .has_lengths = !mask.empty(),
                            .has_bias = !node.input("attention_bias").empty(),
                            .causal = node.integer("unidirectional", 0) != 0,
                            .lengths = lengths_to_check(match, node, is_packed)},
                           release);
  return why.empty() ? MatchResult::hit() : MatchResult::miss(why);
}

}  // namespace

std::vector<FusionReport> check_cuda_kernels(Document& document, const Json& parameters,
                                             const Evaluator& /*evaluate*/) {
  const std::string release = parameters.value("release", "");
  return {try_each_node(document, "attention", [&](const Matcher& match, const Node& node) {
    return check_cuda_layer(match, node, release);
  })};
}

}  // namespace ortune
