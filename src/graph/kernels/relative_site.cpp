// Attention with relative positions, as in Transformer-XL and the Conformer:
//
//   softmax(masked(scale * ((queries + u) keys' + shifted((queries + v) positions')))) values

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/kernels/attention_site.h"

namespace ortune {
namespace {

/// A product that is added to the scores.
struct ScoreTerm {
  const Node* product = nullptr;
  double scale = 1;
};

/// A mask that puts a number in the place of scores or weights.
struct ScoreFill {
  std::string mask;
  double number = 0;
};

std::optional<ScoreFill> fill_at(const Matcher& match, const Node* node) {
  if (node == nullptr || !node->is("Where")) return std::nullopt;
  const auto number = match.number(node->input("if_true"));
  return number ? std::optional(ScoreFill{node->input(), *number}) : std::nullopt;
}

/// The node, if it is a Slice of only that axis of four, from `start` on.
const Node* slice_along(const Matcher& match, const Node* node, std::size_t axis,
                        std::int64_t start) {
  if (node == nullptr || !node->is("Slice")) return nullptr;
  const Ints axes = list_of(match.facts, *node, "axes").value_or(Ints());
  const auto steps = list_of(match.facts, *node, "steps");
  return axes.size() == 1 && axis_index(axes[0], 4) == axis &&
                 list_of(match.facts, *node, "starts") == Ints{start} &&
                 (steps == Ints() || steps == Ints{1})
             ? node
             : nullptr;
}

/// The product that the value is the shift of. The shift pads each row by one, and reads the rows
/// back without that, so that each starts one place earlier than the row above.
const Node* shifted_product(const Matcher& match, const std::string& value) {
  const Editor& editor = match.editor;
  const Node* cut = slice_along(match, editor.producer(value), 3, 0);
  const Node* back = cut == nullptr ? nullptr : editor.producer(cut->input(), "Reshape");
  const Node* drop =
      back == nullptr ? nullptr : slice_along(match, editor.producer(back->input()), 2, 1);
  const Node* turn = drop == nullptr ? nullptr : editor.producer(drop->input(), "Reshape");
  const Node* pad = turn == nullptr ? nullptr : editor.producer(turn->input(), "Pad");
  const Node* product = pad == nullptr ? nullptr : editor.producer(pad->input(), "MatMul");
  if (product == nullptr) return nullptr;
  const Sizes shape = match.facts[product->output()].shape.value_or(Sizes());
  const Sizes turned = match.facts[turn->output()].shape.value_or(Sizes());
  const Ints end = list_of(match.facts, *drop, "ends").value_or(Ints());
  const bool fits = shape.size() == 4 && turned.size() == 4 && pad->input("axes").empty() &&
                    list_of(match.facts, *pad, "pads") == Ints{0, 0, 0, 1, 0, 0, 0, 0} &&
                    turned == Sizes{shape[0], shape[1], turned[2], shape[2]} && end.size() == 1 &&
                    end[0] >= std::numeric_limits<std::int32_t>::max() &&
                    match.facts[back->output()].shape == shape &&
                    match.facts[cut->input("ends")].elements == Sizes{shape[2]};
  return fits ? product : nullptr;
}

/// The scores as a sum. It may have one fill.
struct ScoreSum {
  bool add(const Matcher& match, const std::string& value, double scale, int depth = 0) {
    constexpr int kDeepest = 6;
    const Node* node = match.editor.producer(value);
    if (node == nullptr || depth > kDeepest || match.reader(value) == nullptr) return false;
    if (const auto scaled = match.scaling(node)) {
      return add(match, scaled->value, scale * scaled->number, depth + 1);
    }
    if (const auto found = fill_at(match, node)) {
      if (fill || scale != 1) return false;
      fill = found;
      fills_all = depth == 0;
      return add(match, node->input("if_false"), scale, depth + 1);
    }
    if (node->is("Add")) {
      return add(match, node->input(0), scale, depth + 1) &&
             add(match, node->input(1), scale, depth + 1);
    }
    ScoreTerm& term = node->is("MatMul") ? content : position;
    if (term.product != nullptr) return false;
    term = {node->is("MatMul") ? node : shifted_product(match, value), scale};
    return term.product != nullptr;
  }

  ScoreTerm content;
  ScoreTerm position;
  std::optional<ScoreFill> fill;
  bool fills_all = false;
};

struct BiasedQueries {
  HeadColumns queries;
  Tensor bias;
};

/// The bias is added before the heads are moved to the front, or after.
std::optional<BiasedQueries> biased_queries(Matcher& match, const std::string& operand) {
  const Node* move = match.editor.producer(operand, "Transpose");
  if (move != nullptr && permutation_of(*move, 4) != Ints{0, 2, 1, 3}) return std::nullopt;
  const Node* sum = match.editor.producer(move != nullptr ? move->input() : operand, "Add");
  for (std::size_t i = 0; sum != nullptr && i < 2; ++i) {
    const auto bias = match.editor.constant(sum->input(i), DataType::float32);
    if (!bias || bias->shape().size() > 4) continue;
    const auto queries = heads_of(match, sum->input(1 - i),
                                  move != nullptr ? AxisOrder{0, 1, 2, 3} : AxisOrder{0, 2, 1, 3});
    if (!queries) continue;
    Shape shape = bias->shape();
    shape.insert(shape.begin(), 4 - shape.size(), 1);
    if (move == nullptr) std::swap(shape[1], shape[2]);
    if (shape == Shape{1, 1, queries->heads, queries->width}) return BiasedQueries{*queries, *bias};
  }
  return std::nullopt;
}

/// Moves on from the softmax to the Transpose after its product with the values.
bool take_values(Matcher& match, const Node& softmax, const ScoreSum& scores, AttentionSite& site) {
  std::string weights = softmax.output();
  const Node* product = match.reader(weights);
  // Weights that are set to zero again are as if their scores had been -inf.
  constexpr double kVanishes = -1e4;
  if (const auto again = fill_at(match, product)) {
    site.zeroes_nan = scores.fill && scores.fills_all && scores.fill->number <= kVanishes &&
                      again->mask == scores.fill->mask && again->number == 0;
    if (!site.zeroes_nan) return false;
    product = match.reader(weights = product->output());
  }
  if (product == nullptr || !product->is("MatMul") || product->input(0) != weights ||
      (scores.fill && !site.zeroes_nan && !(scores.fill->number <= kLowFill))) {
    return false;
  }
  const auto values = heads_of(match, product->input(1), {0, 2, 1, 3});
  site.last = match.reader(product->output());
  if (!values || site.last == nullptr || !site.last->is("Transpose") ||
      permutation_of(*site.last, 4) != Ints{0, 2, 1, 3}) {
    return false;
  }
  site.values = *values;
  return true;
}

}  // namespace

std::optional<AttentionSite> relative_attention_at(Matcher& match, const Node& softmax,
                                                   std::string& why) {
  ScoreSum scores;
  if (!is_over_last_axis(match, softmax) || !scores.add(match, softmax.input(), 1) ||
      scores.content.product == nullptr || scores.position.product == nullptr) {
    return std::nullopt;
  }
  why = "its relative positions are not projected, biased and masked as a Conformer's are";
  const auto content = biased_queries(match, scores.content.product->input(0));
  const auto position = biased_queries(match, scores.position.product->input(0));
  const auto keys = heads_of(match, scores.content.product->input(1), {0, 2, 3, 1});
  const auto positions = heads_of(match, scores.position.product->input(1), {0, 2, 3, 1});
  if (!content || !position || !keys || !positions ||
      content->queries.view != position->queries.view ||
      scores.content.scale != scores.position.scale ||
      !std::isnormal(static_cast<float>(scores.content.scale))) {
    return std::nullopt;
  }
  AttentionSite site{.queries = content->queries,
                     .keys = *keys,
                     .scale = scores.content.scale,
                     .relative = {{*positions, content->bias, position->bias}}};
  if (!take_values(match, softmax, scores, site)) return std::nullopt;
  for (const HeadColumns& each : {site.queries, site.keys, site.values, *positions}) {
    if (each.view.norm || each.view.rotation || each.view.scale != 1 || each.group != 1 ||
        each.heads != keys->heads || each.width != keys->width || each.stride != keys->stride) {
      return std::nullopt;
    }
  }
  if (scores.fill) {
    if (const Fact& mask = match.facts[scores.fill->mask]; mask.rank() == 0 || mask.width() == 1) {
      return std::nullopt;
    }
    const NodeBuilder make{match.editor, softmax.output()};
    const float hidden = site.zeroes_nan ? -INFINITY : static_cast<float>(scores.fill->number);
    site.bias = masked_zero(
        make, {{Masking::Kind::fill_where, scores.fill->mask, make.constant(scalar_of(hidden))}});
  }
  return site;
}

}  // namespace ortune
