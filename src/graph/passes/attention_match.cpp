#include "graph/passes/attention_match.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graph/ops/operator.h"

namespace ortune {
namespace {

/// The order after a Transpose, each of whose axes must be made of whole axes of `split`.
std::optional<AxisOrder> transposed(Matcher& match, const Node& node, const Sizes& split,
                                    const AxisOrder& order) {
  const Fact& input = match.facts[node.input()];
  const auto permutation = permutation_of(node, input.rank());
  if (!permutation || !input.shape) return std::nullopt;
  std::vector<AxisOrder> groups;
  auto next = order.begin();
  for (const Size& size : *input.shape) {
    AxisOrder& group = groups.emplace_back();
    for (Size covered; covered != size; group.push_back(*next++)) {
      if (next == order.end()) return std::nullopt;
      covered = match.facts.symbols().product(covered, split[*next]);
    }
  }
  AxisOrder result;
  for (const std::int64_t axis : *permutation) {
    result.insert(result.end(), groups[axis].begin(), groups[axis].end());
  }
  return result;
}

/// A value on the way up from a product's operand, with the scale that is applied below it.
struct Step {
  std::string value;
  double scale = 1;
  const Node* producer = nullptr;
};

std::vector<Step> steps_above(const Matcher& match, const std::string& operand) {
  std::vector<Step> steps{{operand}};
  while (true) {
    const Node* node = steps.back().producer = match.editor.producer(steps.back().value);
    if (const auto scaled = match.scaling(node)) {
      steps.push_back({scaled->value, steps.back().scale * scaled->number});
    } else if (node != nullptr && node->is_any({"Reshape", "Transpose"})) {
      steps.push_back({node->input(), steps.back().scale});
    } else {
      steps.back().producer = nullptr;
      return steps;
    }
  }
}

/// What it usually means that an operand of attention's GEMM comes from this node.
std::string origin_of(const Node* node) {
  if (node == nullptr) return "are an input of the graph";
  const char* as = "";
  if (node->op == "Add" || node->op == "RotaryEmbedding") as = ", as with rotary positions (RoPE)";
  if (node->is("Expand")) as = ", as with grouped-query attention";
  if (node->is("Concat")) as = ", as with a KV cache";
  return fmt::format("reach the GEMM from {} and not from the head transpose{}", node->op, as);
}

/// Exporters move the heads in many ways, so this works out where each axis ends up. `role` names
/// the operand in `why`.
std::optional<Heads> match_heads(Matcher& match, const std::string& operand, AxisOrder wanted,
                                 const char* role, std::string& why) {
  const auto fail = [&](const std::string& problem) {
    why = fmt::format("the {} {}", role, problem);
    return std::nullopt;
  };
  const std::vector<Step> steps = steps_above(match, operand);
  const auto transposes = [](const Step& step) {
    return step.producer != nullptr && step.producer->is("Transpose");
  };
  const auto top = std::ranges::find_if(steps.rbegin(), steps.rend(), transposes);
  if (top == steps.rend()) return fail(origin_of(match.editor.producer(steps.back().value)));
  // Keys and values that a decoder outputs must be transposed anyway, so fusing would do it twice.
  const auto is_output = [&](const Step& step) { return match.editor.is_output(step.value); };
  if (std::any_of(top, steps.rend(), is_output)) return fail("are also outputs, as of a KV cache");
  const Step& start = *top.base();
  const Sizes split = match.facts[start.value].shape.value_or(Sizes());
  if (split.size() != 4 || !split[2].is_known() || !split[3].is_known() || split[2].is(0) ||
      split[3].is(0) || match.facts[start.value].type != DataType::float32) {
    return fail("are not known to be float32 `[batch, length, heads, width]` with fixed heads");
  }
  Heads heads{start.value, split[0], split[1], split[2], split[3], start.scale};
  const bool fits =
      is_by_head(match, operand, {split[0], split[2], split[wanted[2]], split[wanted[3]]});

  // An axis of size 1 has no place of its own.
  std::erase_if(wanted, [&](std::size_t axis) { return split[axis].is(1); });
  std::optional<AxisOrder> order = wanted;
  std::ranges::sort(*order);
  for (auto step = top; fits && order && step != steps.rend(); ++step) {
    if (transposes(*step)) order = transposed(match, *step->producer, split, *order);
  }
  if (!fits || order != wanted) return fail("are not transposed to one matrix for each head");

  const Sizes merged{split[0], split[1], match.facts.symbols().product(split[2], split[3])};
  for (auto step = top.base(); step != steps.end(); ++step) {
    if (match.facts[step->value].shape != merged) continue;
    heads.value = step->value;
    heads.scale = step->scale;
  }
  return heads;
}

/// Follows the scores up from the softmax to the product that makes them.
class ScoreTracer {
 public:
  ScoreTracer(Matcher& match, const AttentionRules& rules, Attention& found, std::string& why)
      : match_(match), rules_(rules), found_(found), why_(why) {}

  bool trace(const std::string& scores, int depth = 0) {
    constexpr int kLongest = 8;
    const Node* node = match_.editor.producer(scores);
    if (node == nullptr || depth > kLongest || match_.reader(scores) == nullptr) return false;
    if (node->is("MatMul")) return begin(*node);
    if (node->is("Reshape")) return trace(node->input(), depth + 1) && are_scores(scores);
    if (const auto scaled = match_.scaling(node)) {
      if (!trace(scaled->value, depth + 1) || !found_.maskings.empty()) return false;
      found_.scale *= scaled->number;
      return true;
    }
    for (std::size_t i = 0; i < 2; ++i) {
      if (node->is("Add") && trace(node->input(i), depth + 1)) {
        return mask(*node, node->input(i), {.mask = node->input(1 - i)});
      }
      const std::string& fill = node->input(2 - i);
      if (node->is("Where") && match_.number(fill) && trace(node->input(1 + i), depth + 1)) {
        if (!(match_.number(fill).value_or(0) <= rules_.highest_fill)) {
          why_ = "masked scores are filled with a number that is too high for a bias to imitate";
          return false;
        }
        const auto kind = i == 0 ? Masking::Kind::fill_unless : Masking::Kind::fill_where;
        return mask(*node, node->input(1 + i), {kind, node->input(0), fill});
      }
    }
    return false;
  }

  bool are_scores(const std::string& value) {
    return is_by_head(match_, value, {found_.batch, found_.queries.heads, found_.rows, columns_});
  }

  [[nodiscard]] const Size& columns() const { return columns_; }

 private:
  bool begin(const Node& product) {
    const auto queries = rules_.heads(match_, product.input(0), {0, 2, 1, 3}, "queries", why_);
    if (!queries) return false;
    const auto keys = rules_.heads(match_, product.input(1), {0, 2, 3, 1}, "keys", why_);
    if (!keys) return false;
    if (queries->heads != keys->heads || queries->width != keys->width) {
      why_ = "the queries and keys have different heads, as with multi-query attention";
      return false;
    }
    found_ = {.queries = *queries,
              .keys = *keys,
              .batch = queries->batch,
              .scale = queries->scale * keys->scale};
    return take_sizes(product.output());
  }

  bool take_sizes(const std::string& scores) {
    const auto& shape = match_.facts[scores].shape;
    if (!shape || shape->size() < 3) return false;
    if (shape->size() == 4) found_.batch = shape->front();
    found_.rows = (*shape)[shape->size() - 2];
    columns_ = shape->back();
    return are_scores(scores);
  }

  bool mask(const Node& node, const std::string& scores, Masking masking) {
    Facts& facts = match_.facts;
    const auto& before = facts[scores].shape;
    if (!before || facts[node.output()].rank() != std::ssize(*before) ||
        (before->size() == 3 && facts[masking.mask].rank() == 3) || !take_sizes(node.output())) {
      return false;
    }
    // The fused operator spreads a mask over the batch and the heads by itself.
    while (const Node* expand = match_.editor.producer(masking.mask, "Expand")) {
      const auto& least = facts[expand->input()].shape;
      if (!least ||
          facts.symbols().broadcast_shapes(*before, *least) != facts[node.output()].shape) {
        break;
      }
      masking.mask = expand->input();
    }
    found_.maskings.push_back(std::move(masking));
    return true;
  }

  Matcher& match_;
  const AttentionRules& rules_;
  Attention& found_;
  std::string& why_;
  Size columns_;
};

/// Moves `value` on past any Reshape, and returns the node that then reads it.
Node* past_reshapes(const Matcher& match, std::string& value) {
  Node* node = match.reader(value);
  while (node != nullptr && node->is("Reshape")) node = match.reader(value = node->output());
  return node;
}

/// The value of which this is a linear layer, row for row; empty if none is known.
std::string projected(const Matcher& match, std::string value) {
  while (const Node* node = match.editor.producer(value)) {
    if (match.weights(node) || (node->is("Gemm") && node->integer("transA", 0) == 0 &&
                                match.editor.constant(node->input(1)))) {
      return node->input();
    }
    const std::int64_t width = match.facts[value].width();
    if (const auto biased = match.with_vector(node, "Add")) {
      value = biased->value;
    } else if (const auto scaled = match.scaling(node)) {
      value = scaled->value;
    } else if ((node->is("Split") && match.is_last_axis(node->integer("axis", 0), value)) ||
               (node->is("Reshape") && width > 0 && match.facts[node->input()].width() == width)) {
      value = node->input();
    } else {
      break;
    }
  }
  return {};
}

/// Whether the masked fills can become an additive bias. In self-attention they always can: a NaN
/// in a query or key is then in the values too, and reaches every result despite the mask.
bool settle_fills(const Matcher& match, Attention& found) {
  const std::string source = projected(match, found.values.value);
  if (!source.empty() && source == projected(match, found.queries.value) &&
      source == projected(match, found.keys.value)) {
    return true;
  }
  for (const Masking& each : found.maskings) {
    if (each.kind == Masking::Kind::add) continue;
    found.fills_hide_nan = true;
    Sizes shape = match.facts[each.mask].shape.value_or(Sizes());
    shape.insert(shape.begin(), 4 - shape.size(), Size{1});
    if (!shape[1].is(1) || !shape[2].is(1)) return false;
  }
  return true;
}

}  // namespace

bool is_by_head(Matcher& match, const std::string& value, const Sizes& sizes) {
  const auto& shape = match.facts[value].shape;
  return shape == sizes ||
         shape == Sizes{match.facts.symbols().product(sizes[0], sizes[1]), sizes[2], sizes[3]};
}

bool is_over_last_axis(const Matcher& match, const Node& softmax) {
  constexpr std::int64_t kLastAxisByDefault = 13;
  const int default_axis = match.editor.document().opset() >= kLastAxisByDefault ? -1 : 1;
  return match.is_last_axis(softmax.integer("axis", default_axis), softmax.input());
}

bool weighs_values(const Editor& editor, const Node& node, int steps) {
  return std::ranges::any_of(editor.consumers(node.output()), [&](const Node* user) {
    if (user->is_any({"MatMul", "Einsum"})) {
      return !editor.constant(other_input(*user, node.output()));
    }
    return steps > 0 && ops::of(*user).is(ops::kElementwise | ops::kMoves) &&
           weighs_values(editor, *user, steps - 1);
  });
}

std::string masked_zero(const NodeBuilder& make, const std::vector<Masking>& maskings) {
  std::string bias;
  for (const auto& [kind, mask, fill] : maskings) {
    if (kind == Masking::Kind::add) {
      bias = bias.empty() ? mask : make.add("Add", {bias, mask});
      continue;
    }
    if (bias.empty()) bias = make.constant(scalar_of(0.0F));
    bias = make.add("Where", kind == Masking::Kind::fill_where ? std::vector{mask, fill, bias}
                                                               : std::vector{mask, bias, fill});
  }
  return bias;
}

std::optional<Attention> match_attention(Matcher& match, const Node& softmax, std::string& why,
                                         AttentionRules rules) {
  if (!rules.heads) rules.heads = match_heads;
  const auto fail = [&](const char* reason) {
    why = reason;
    return std::nullopt;
  };
  if (!is_over_last_axis(match, softmax)) {
    return fail("the softmax is not over the last axis");
  }
  Attention found;
  ScoreTracer tracer(match, rules, found, why);
  // The tracer replaces this reason if it finds a more exact one.
  why = "the scores are not just a MatMul that is scaled and then masked, or have other uses";
  if (!tracer.trace(softmax.input()) || !std::isnormal(static_cast<float>(found.scale))) {
    return std::nullopt;
  }

  std::string weights = softmax.output();
  if (const Node* guard = match.nan_replacement(weights);
      guard != nullptr && match.number(guard->input("if_true")) == 0 &&
      match.facts[guard->output()].shape == match.facts[weights].shape) {
    found.zeroes_nan = true;
    weights = guard->output();
  }
  const std::string unshaped = weights;
  const Node* product = past_reshapes(match, weights);
  if (product == nullptr || !product->is("MatMul") || product->input(0) != weights ||
      (weights != unshaped && !tracer.are_scores(weights))) {
    return fail("the softmax's result is changed before its MatMul, or has other uses");
  }
  const auto values = rules.heads(match, product->input(1), {0, 2, 1, 3}, "values", why);
  if (!values) return std::nullopt;
  const Fact& mixed = match.facts[product->output()];
  if (mixed.shape && mixed.rank() == 4) found.batch = mixed.shape->front();
  if (values->scale != 1 || values->heads != found.keys.heads ||
      values->length != tracer.columns() ||
      match.facts[weights].rank() != match.facts[product->input(1)].rank()) {
    return fail("the values are scaled, or differ from the keys in their heads or length");
  }
  found.values = *values;
  const Sizes sizes{found.batch, values->heads, found.rows, values->width};
  if (!is_by_head(match, product->output(), sizes) || !settle_fills(match, found)) {
    return fail("the mask or the values broadcast in a way that the fused operator cannot");
  }

  std::string context = product->output();
  found.last = past_reshapes(match, context);
  if (found.last == nullptr || !found.last->is("Transpose") ||
      permutation_of(*found.last, match.facts[context].rank()) != Ints{0, 2, 1, 3} ||
      match.facts[context].shape != sizes) {
    return fail("the heads of the result are not transposed back");
  }
  return found;
}

}  // namespace ortune
