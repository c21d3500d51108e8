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
  const auto fits = [room = weight_room(activation_top)](std::span<const int> weights) {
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

/// What follows a product, and can be done as it is written.
struct Epilogue {
  Node* last;
  std::vector<float> bias;
  bool gelu = false;
};

Epilogue epilogue_of(const Matcher& match, Node& product, std::size_t columns) {
  Epilogue found{&product, std::vector<float>(round_up(columns, kColumnStep))};
  const auto add_bias = [&](const std::string& name) {
    const auto bias = match.editor.constant(name);
    if (!bias || bias->type() != DataType::float32 || bias->shape().size() != 1 ||
        bias->size() != columns) {
      return false;
    }
    std::ranges::transform(bias->data<float>(), found.bias, found.bias.begin(), std::plus{});
    return true;
  };
  while (Node* next = found.gelu ? nullptr : match.editor.sole_consumer(found.last->output())) {
    found.gelu = next->is("Gelu", kMicrosoft) ||
                 (next->is("BiasGelu", kMicrosoft) && add_bias(next->input(1)));
    if (!found.gelu && !next->is("Identity") &&
        !(next->is("Add") && add_bias(other_input(*next, found.last->output())))) {
      break;
    }
    found.last = next;
  }
  return found;
}

}  // namespace

void take_linear(Matcher& match, Node& node) {
  constexpr std::int64_t kDeepest = 1 << 16;  // For sums of 32 bits.
  Editor& editor = match.editor;
  const auto product = match_int8(editor, node);
  if (!product || product->weights.shape()[0] > kDeepest) return;
  const std::int64_t columns = product->weights.shape()[1];
  const Epilogue epilogue = epilogue_of(match, node, columns);
  const Panels panels = pack_panels(product->weights, product->activation_top);
  std::vector<float> scales(panels.sums.size());
  std::ranges::copy(product->scales.data<float>(), scales.begin());

  const std::string hint = node.output();
  const auto name = [&](const char* part) { return editor.unique_name(hint + part); };
  const Node& quantise =
      editor.add({.op = "Quantise",
                  .domain = kKernelDomain,
                  .inputs = {product->input,
                             product->smoothing.empty() ? no_operand(editor) : product->smoothing},
                  .outputs = {name("/bytes"), name("/scales")},
                  .attributes = {{"out_top", std::int64_t{product->activation_top}},
                                 {"out_zero_point", std::int64_t{product->zero_point}}}});
  editor.replace(*epilogue.last,
                 {.op = "Linear",
                  .domain = kKernelDomain,
                  .inputs = {quantise.output(0), quantise.output(1),
                             editor.add_constant(hint + "/panels", panels.weights),
                             editor.add_constant(hint + "/sums", tensor_of(panels.sums)),
                             editor.add_constant(hint + "/steps", tensor_of(scales)),
                             editor.add_constant(hint + "/bias", tensor_of(epilogue.bias)),
                             no_operand(editor)},
                  .outputs = {epilogue.last->output(), name("/unused"), name("/unused")},
                  .attributes = {{"columns", columns},
                                 {"zero_point", std::int64_t{product->zero_point}},
                                 {"terms", panels.terms},
                                 {"gelu", std::int64_t{epilogue.gelu ? 1 : 0}}}});
}

void merge_quantise(Matcher& match, Node& node) {
  if (!node.is("Quantise", kKernelDomain)) return;
  Editor& editor = match.editor;
  Node* source = editor.producer(node.input());
  if (source == nullptr || source->output() != node.input() || source->integer("out_top", 0) != 0) {
    return;
  }
  // A Linear that quantises gives no floats.
  if (!source->is("Norm", kKernelDomain) &&
      (!source->is("Linear", kKernelDomain) || editor.sole_consumer(node.input()) == nullptr)) {
    return;
  }
  if (source->is("Linear", kKernelDomain)) {
    std::erase_if(editor.graph().values,
                  [&](const Declaration& note) { return note.name == node.input(); });
  }
  Node merged = *source;
  merged.inputs.back() = node.input(1);
  std::ranges::copy(node.outputs, merged.outputs.end() - 2);
  merged.attributes.insert(node.attributes.begin(), node.attributes.end());
  editor.remove(node);
  editor.replace(*source, std::move(merged));
}

}  // namespace ortune
