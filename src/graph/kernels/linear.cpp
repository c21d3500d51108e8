#include <algorithm>

#include "base/panels.h"
#include "graph/kernels/kernels.h"
#include "graph/precision/int8.h"

namespace ortune {
namespace {

struct Panels {
  Tensor weights;
  std::vector<std::int32_t> sums;
  std::int64_t terms = 4;
};

Panels pack_panels(const Tensor& matrix, int activation_top) {
  const auto inputs = static_cast<std::size_t>(matrix.shape()[0]);
  const auto columns = static_cast<std::size_t>(matrix.shape()[1]);
  const std::size_t depth = round_up(inputs, kDepthStep);
  const std::size_t padded = round_up(columns, kColumnStep);
  Panels panels{Tensor(DataType::int8, {static_cast<std::int64_t>(padded * depth)}),
                std::vector<std::int32_t>(padded)};
  const auto from = matrix.data<std::int8_t>();
  const auto to = panels.weights.mutable_data<std::int8_t>();
  const auto fits = [room = weight_sum_limit(activation_top)](std::span<const int> weights) {
    int above = 0;
    int below = 0;
    for (const int weight : weights) (weight > 0 ? above : below) += weight;
    return above <= room && -below <= room;
  };
  for (std::size_t sum = 0; sum < depth / 4; ++sum) {
    for (std::size_t column = 0; column < columns; ++column) {
      std::array<int, 4> terms{};
      for (std::size_t term = 0; term < terms.size(); ++term) {
        const std::size_t input = input_of_term(sum, term);
        if (input >= inputs) continue;
        terms[term] = +(to[panel_offset(input, column, depth)] = from[(input * columns) + column]);
        panels.sums[column] += terms[term];
      }
      if (fits(terms)) continue;
      const bool in_pairs = fits(std::span(terms).first(2)) && fits(std::span(terms).last(2));
      panels.terms = std::min<std::int64_t>(panels.terms, in_pairs ? 2 : 1);
    }
  }
  return panels;
}

/// The nodes after a GEMM that its kernel can apply while it writes the result.
struct Epilogue {
  Node* last;
  std::vector<float> bias;
  bool gelu = false;
};

Epilogue epilogue_of(const Matcher& match, Node& product, std::size_t columns) {
  Epilogue found{&product, std::vector<float>(round_up(columns, kColumnStep))};
  const auto add_bias = [&](const std::string& name) {
    const auto bias = match.editor.constant(name, DataType::float32, 1);
    if (!bias || bias->size() != columns) return false;
    std::ranges::transform(bias->data<float>(), found.bias, found.bias.begin(), std::plus{});
    return true;
  };
  while (Node* next = found.gelu ? nullptr : match.editor.sole_consumer(found.last->output())) {
    found.gelu = next->is("Gelu", kMicrosoft) ||
                 (next->is("BiasGelu", kMicrosoft) && add_bias(next->input("input_bias")));
    if (!found.gelu && !next->is("Identity") &&
        !(next->is("Add") && add_bias(other_input(*next, found.last->output())))) {
      break;
    }
    found.last = next;
  }
  return found;
}

}  // namespace

MatchResult take_linear(Matcher& match, Node& node) {
  constexpr std::int64_t kDeepest = 1 << 16;  // For sums of 32 bits.
  if (!node.is("MatMulIntegerToFloat", kMicrosoft)) return {};
  Editor& editor = match.editor;
  const auto product = match_int8(match, node);
  if (!product) return MatchResult::miss("the GEMM is not quantised by token, as `int8` does it");
  if (product->weights.shape()[0] > kDeepest) return MatchResult::miss("it has over 65,536 inputs");
  const std::int64_t columns = product->weights.shape()[1];
  const Epilogue epilogue = epilogue_of(match, node, columns);
  const Panels panels = pack_panels(product->weights, product->activation_top);
  std::vector<float> scales(panels.sums.size());
  std::ranges::copy(product->scales.data<float>(), scales.begin());

  const Node& quantise = editor.add(fused_node(
      editor, fused::kQuantise, {{"input", product->input}, {"smoothing", product->smoothing}}, {},
      {.quantised_max = product->activation_top, .quantised_zero_point = product->zero_point}));
  Operands inputs{{"input", quantise.output(fused::kQuantise.output("quantised"))},
                  {"input_scales", quantise.output(fused::kQuantise.output("scales"))}};
  for (const auto& [name, tensor] : {std::pair{"weights", panels.weights},
                                     {"weight_sums", tensor_of(panels.sums)},
                                     {"weight_scales", tensor_of(scales)},
                                     {"bias", tensor_of(epilogue.bias)}}) {
    inputs[name] = editor.add_constant(node.output() + "/" + name, tensor);
  }
  editor.replace(*epilogue.last,
                 fused_node(editor, fused::kLinear, inputs, {{"output", epilogue.last->output()}},
                            {.columns = columns,
                             .zero_point = product->zero_point,
                             .terms = panels.terms,
                             .gelu = epilogue.gelu ? 1 : 0}));
  return MatchResult::hit();
}

void merge_quantise(Editor& editor, Node& node) {
  if (!node.is(fused::kQuantise.name, kKernelDomain)) return;
  Node* source = editor.producer(node.input());
  if (source == nullptr || source->output() != node.input()) return;
  const bool is_linear = source->is(fused::kLinear.name, kKernelDomain);
  const fused::Signature& op = is_linear ? fused::kLinear : fused::kNorm;
  if (!source->is(op.name, kKernelDomain) || source->attributes.contains("quantised_max")) return;
  if (is_linear) {
    // A Linear that quantises gives no floats, so nothing else may need them.
    if (editor.sole_consumer(node.input()) == nullptr) return;
    std::erase_if(editor.graph().values,
                  [&](const Declaration& note) { return note.name == node.input(); });
  }
  Node merged = *source;
  merged.inputs.at(op.input("smoothing")) = node.input("smoothing");
  for (const char* name : {"quantised", "scales"}) {
    merged.outputs.at(op.output(name)) = node.output(fused::kQuantise.output(name));
  }
  merged.attributes.insert(node.attributes.begin(), node.attributes.end());
  editor.remove(node);
  editor.replace(*source, std::move(merged));
}

}  // namespace ortune
