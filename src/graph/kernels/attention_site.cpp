#include "graph/kernels/attention_site.h"

#include <fmt/format.h>

#include <cmath>
#include <ranges>

namespace ortune {
namespace {

/// `order` is that of `[texts, length, heads, width]` in the view.
std::optional<HeadColumns> heads_in(Matcher& match, const std::optional<View>& given,
                                    const AxisOrder& order, std::int64_t width) {
  if (!given || width < 2) return std::nullopt;
  std::int64_t columns = 1;
  for (const Runs& axis : given->axes) {
    for (const Run& run : axis) columns *= run.over == Run::Over::columns ? run.size.factor : 1;
  }
  const Sizes sizes{given->texts, given->length, {columns / width}, {width}};
  Sizes shape;
  for (const std::size_t axis : order) shape.push_back(sizes[axis]);
  auto view = reshaped_view(match, *given, shape);
  if (!view) return std::nullopt;
  const std::vector<Runs> moved = view->axes;
  for (std::size_t i = 0; i < order.size(); ++i) view->axes[order[i]] = moved[i];

  const auto is_only = [&](std::size_t axis, Run::Over over) {
    return sizes[axis].is(1) || view->axes[axis] == Runs{{over, sizes[axis]}};
  };
  Runs heads = view->axes[2];
  HeadColumns found{.view = *view, .heads = columns / width, .width = width};
  if (!heads.empty() && heads.back().stride == 0) {
    found.group = heads.back().size.factor;
    heads.pop_back();
  }
  if (!heads.empty()) found.stride = heads[0].stride;
  if (!is_only(0, Run::Over::texts) || !is_only(1, Run::Over::positions) || heads.size() > 1 ||
      view->width() != width || (!heads.empty() && found.stride % width != 0) ||
      (view->norm && !view->norm->covers(view->start, width)) ||
      (view->rotation && !view->rotation->covers(view->start, width))) {
    return std::nullopt;
  }
  return found;
}

std::optional<AttentionSite> from_softmax(Matcher& match, const Node& softmax, bool of_texts,
                                          std::string& why) {
  std::map<std::string_view, HeadColumns> operands;
  const auto find_heads = [&](Matcher&, const std::string& operand, const AxisOrder& order,
                              const char* role, std::string& problem) -> std::optional<Heads> {
    const Sizes shape = match.facts[operand].shape.value_or(Sizes());
    const bool is_turned = order.back() == 1;
    const auto found = shape.size() < 3
                           ? std::nullopt
                           : heads_in(match, view_of(match, operand), order,
                                      shape[shape.size() - (is_turned ? 2 : 1)].factor);
    if (found) {
      const View& view = found->view;
      const Sizes sizes{view.texts, view.length, {found->heads}, {found->width}};
      if (is_by_head(match, operand, {sizes[0], sizes[2], sizes[order[2]], sizes[order[3]]})) {
        operands[role] = *found;
        return Heads{view.source, sizes[0], sizes[1], sizes[2], sizes[3], view.scale};
      }
    }
    problem =
        fmt::format("the {} come from a KV cache, or through more than a norm and RoPE", role);
    return std::nullopt;
  };
  // A fill of -10,000 differs from a bias only in a row that has no key left.
  const auto found = match_attention(
      match, softmax, why, {.heads = find_heads, .highest_fill = of_texts ? -1e4 : kLowFill});
  if (!found) return std::nullopt;
  if (found->fills_hide_nan || found->batch != found->queries.batch ||
      found->rows != found->queries.length) {
    why = "the mask is larger than the scores, or fills those of cross-attention";
    return std::nullopt;
  }
  return AttentionSite{.queries = operands.at("queries"),
                       .keys = operands.at("keys"),
                       .values = operands.at("values"),
                       .scale = found->scale,
                       .bias = masked_zero({match.editor, softmax.output()}, found->maskings),
                       .zeroes_nan = found->zeroes_nan,
                       .last = found->last};
}

/// An operand that is `[texts, length, columns]` or `[texts, heads, length, width]`.
std::optional<HeadColumns> operand_of(Matcher& match, const std::string& value,
                                      std::int64_t heads) {
  const Fact& fact = match.facts[value];
  const Sizes shape = fact.shape.value_or(Sizes());
  // A Reshape on the way from the source may have grouped the tokens into other texts.
  const auto traced = [&](const AxisOrder& order, std::int64_t width) {
    const auto found = heads_in(match, view_of(match, value), order, width);
    return found && found->view.texts == shape[0] && found->view.length == shape[shape.size() - 2]
               ? found
               : std::nullopt;
  };
  if (fact.rank() == 4) return traced({0, 2, 1, 3}, fact.width());
  if (fact.rank() != 3 || heads <= 0 || fact.width() % heads != 0) return std::nullopt;
  const AxisOrder order{0, 1, 2, 3};
  const auto found = traced(order, fact.width() / heads);
  return found ? found : heads_in(match, plain_view(match, value), order, fact.width() / heads);
}

/// What the fused operators share.
std::optional<AttentionSite> from_operands(Matcher& match, Node& node, std::int64_t heads,
                                           std::int64_t key_heads, std::string& why) {
  why = "the node has a KV cache, or caps its scores";
  const std::string& past = node.input("past");
  if (node.real("softcap", 0) != 0 ||
      (!past.empty() &&
       !match.facts.symbols().product(match.facts[past].shape.value_or(Sizes())).is(0)) ||
      std::any_of(node.outputs.begin() + 1, node.outputs.end(),
                  [&](const std::string& each) { return match.editor.is_needed(each); })) {
    return std::nullopt;
  }
  why = "queries, keys and values are not separate float32 inputs of known widths";
  auto queries = operand_of(match, node.input("query"), heads);
  auto keys = operand_of(match, node.input("key"), key_heads);
  auto values = operand_of(match, node.input("value"), key_heads);
  if (node.is("GroupQueryAttention", kMicrosoft) && node.input("key").empty() && key_heads > 0) {
    const auto joined = operand_of(match, node.input("query"), heads + (2 * key_heads));
    if (!joined || joined->group != 1) return std::nullopt;
    const auto part = [&](std::int64_t first, std::int64_t count) {
      HeadColumns some = *joined;
      some.view.start += first * some.stride;
      some.heads = count;
      return some;
    };
    queries = part(0, heads);
    keys = part(heads, key_heads);
    values = part(heads + key_heads, key_heads);
  }
  if (!queries || !keys || !values || queries->heads % keys->heads != 0) return std::nullopt;
  const std::int64_t group = queries->heads / keys->heads;
  for (HeadColumns* each : {&*keys, &*values}) {
    each->heads *= group;
    each->group *= group;
  }
  double scale = node.real("scale", 0);
  if (scale == 0) scale = 1 / std::sqrt(static_cast<double>(queries->width));
  return AttentionSite{.queries = *queries,
                       .keys = *keys,
                       .values = *values,
                       .scale = scale * queries->view.scale * keys->view.scale,
                       .last = &node};
}

/// Whether `value` is `0 * sum(values)` over the keys: what weights of zero give.
bool is_idle_context(const Matcher& match, const std::string& value, const std::string& values) {
  const auto zeroed = match.with_number(match.editor.producer(value), "Mul");
  const Node* sum = zeroed ? match.editor.producer(zeroed->value, "ReduceSum") : nullptr;
  return zeroed && zeroed->number == 0 && sum != nullptr && sum->input() == values &&
         sum->integer("keepdims", 1) == 1 && list_of(match.facts, *sum, "axes") == Ints{1};
}

/// A bias for ONNX Runtime's mask of keys, which is `[texts, keys]` or each text's length.
std::string bias_of_key_mask(const NodeBuilder& make, const Node& node, bool of_lengths,
                             std::int64_t key_axis) {
  const auto integer = [&](std::int64_t value) { return make.constant(scalar_of(value)); };
  std::string kept = make.add(cast_node(node.input("mask"), DataType::int64));
  if (of_lengths) {
    const std::string keys =
        make.add("Gather", {make.add("Shape", {node.input("key")}), integer(key_axis)});
    kept = make.add("Sub", {make.along("Unsqueeze", kept, 1),
                            make.add("Range", {integer(0), keys, integer(1)})});
  }
  const std::string bias =
      make.add("Where", {make.add("Greater", {kept, integer(0)}), make.constant(scalar_of(0.0F)),
                         make.constant(scalar_of(node.real("mask_filter_value", -1e4F)))});
  return make.along("Unsqueeze", make.along("Unsqueeze", bias, 1), 1);
}

std::optional<AttentionSite> from_multi_head(Matcher& match, Node& node, std::string& why) {
  const std::int64_t heads = node.integer("num_heads", 0);
  auto site = from_operands(match, node, heads, heads, why);
  if (!site) return std::nullopt;
  const Fact& mask = match.facts[node.input("mask")];
  // A list may also hold starts and ends, unless it was counted from a mask.
  const Node* source = match.editor.producer(node.input("mask"));
  const bool of_lengths =
      mask.shape == Sizes{site->queries.view.texts} ||
      (mask.rank() == 1 && source != nullptr && source->is_any({"ReduceSum", "Squeeze"}));
  if (!node.input("bias").empty() ||
      (!node.input("mask").empty() && !of_lengths && mask.rank() != 2)) {
    why = "the node has a packed bias, or a mask that is neither of keys nor of lengths";
    return std::nullopt;
  }
  site->causal = node.integer("unidirectional", 0) != 0;
  if (site->causal && site->queries.view.length != site->keys.view.length) {
    why = "the node is causal, and may have more keys than queries";
    return std::nullopt;
  }
  site->bias = node.input("attention_bias");
  if (!node.input("mask").empty()) {
    const NodeBuilder make{match.editor, node.output()};
    const std::string hidden =
        bias_of_key_mask(make, node, of_lengths, match.facts[node.input("key")].rank() - 2);
    site->bias = site->bias.empty() ? hidden : make.add("Add", {site->bias, hidden});
  }
  Node* filter = match.nan_replacement(node.output());
  if (filter != nullptr && is_idle_context(match, filter->input("if_true"), node.input("value"))) {
    site->zeroes_nan = true;
    site->last = filter;
  }
  return site;
}

/// That of opset 23.
std::optional<AttentionSite> from_standard(Matcher& match, Node& node, std::string& why) {
  auto site = from_operands(match, node, node.integer("q_num_heads", 0),
                            node.integer("kv_num_heads", 0), why);
  if (!site) return std::nullopt;
  site->bias = node.input("mask");
  const Fact& mask = match.facts[site->bias];
  if (!node.input("lengths").empty() ||
      (!site->bias.empty() && mask.type != DataType::float32 && mask.type != DataType::boolean)) {
    why = "the node takes the lengths of the keys, or a mask that is not Boolean or float32";
    return std::nullopt;
  }
  if (mask.type == DataType::boolean) {
    const NodeBuilder make{match.editor, node.output()};
    site->bias = make.add(
        "Where", {site->bias, make.constant(scalar_of(0.0F)), make.constant(scalar_of(-INFINITY))});
  }
  site->zeroes_nan = true;
  site->causal = node.integer("is_causal", 0) != 0;
  site->heads_first = match.facts[node.input("query")].rank() == 4;
  return site;
}

/// With an empty cache and padding on the right, it is plain causal attention.
std::optional<AttentionSite> from_grouped(Matcher& match, Node& node, bool of_texts,
                                          std::string& why) {
  const auto extras = node.inputs | std::views::drop(node.position("sines") + 1);
  if (!of_texts || node.integer("local_window_size", -1) != -1 ||
      node.integer("smooth_softmax", 0) == 1 || !std::ranges::all_of(extras, &std::string::empty)) {
    why = "GroupQueryAttention is taken only in a text task, with no window, bias or sink";
    return std::nullopt;
  }
  auto site = from_operands(match, node, node.integer("num_heads", 0),
                            node.integer("kv_num_heads", 0), why);
  if (!site) return std::nullopt;
  site->causal = true;
  if (node.integer("do_rotary", 0) == 0) return site;
  why = "the node's rotary tables are not float32 matrices, or its inputs are rotated already";
  const Fact& table = match.facts[node.input("cosines")];
  if (table.type != DataType::float32 || table.rank() != 2 || table.width() == 0) {
    return std::nullopt;
  }
  for (HeadColumns* each : {&site->queries, &site->keys}) {
    if (each->view.rotation) return std::nullopt;
    each->view.rotation = {{each->view.start, each->width},
                           {.cosines = node.input("cosines"),
                            .sines = node.input("sines"),
                            .interleaved = node.integer("rotary_interleaved", 0) != 0,
                            .by_pair = true}};
  }
  return site;
}

}  // namespace

std::optional<HeadColumns> heads_of(Matcher& match, const std::string& value,
                                    const AxisOrder& order) {
  const Sizes shape = match.facts[value].shape.value_or(Sizes());
  if (shape.size() != 4) return std::nullopt;
  Sizes sizes(shape.size());
  for (std::size_t i = 0; i < order.size(); ++i) sizes[order[i]] = shape[i];
  const auto found = heads_in(match, view_of(match, value), order, sizes[3].factor);
  return found && sizes ==
                      Sizes{found->view.texts, found->view.length, {found->heads}, {found->width}}
             ? found
             : std::nullopt;
}

void hand_over(const Matcher& match, const NodeBuilder& make, const AttentionSite& site,
               const std::string& context) {
  Editor& editor = match.editor;
  const View& queries = site.queries.view;
  const Sizes shape{queries.texts, queries.length, {site.queries.heads * site.queries.width}};
  const auto give = [&](Node& node) {
    editor.replace(node, {.op = "Identity", .inputs = {context}, .outputs = {node.output()}});
  };
  Node* last = site.last;
  if (!site.heads_first && !last->is("Transpose")) {
    give(*last);
    return;
  }
  const Node split{.op = "Reshape",
                   .inputs = {context, make.list({0, 0, site.queries.heads, site.queries.width})}};
  if (site.heads_first) {
    const Ints order{0, 2, 1, 3};
    Node* back = match.reader(last->output());
    editor.replace(*last, {.op = "Transpose",
                           .inputs = {make.add(split)},
                           .outputs = {last->output()},
                           .attributes = {{"perm", order}}});
    if (back == nullptr || !back->is("Transpose") || permutation_of(*back, 4) != order) return;
    last = back;
  }
  Node* join = match.reader(last->output());
  editor.replace(*last, split);
  if (join != nullptr && join->is("Reshape") && match.facts[join->output()].shape == shape) {
    give(*join);
  }
}

std::optional<AttentionSite> attention_at(Matcher& match, Node& node, bool of_texts,
                                          std::string& why) {
  if (node.is("MultiHeadAttention", kMicrosoft)) return from_multi_head(match, node, why);
  if (node.is("Attention")) return from_standard(match, node, why);
  if (node.is("GroupQueryAttention", kMicrosoft)) return from_grouped(match, node, of_texts, why);
  if (node.is("Softmax") && weighs_values(match.editor, node)) {
    const auto site = from_softmax(match, node, of_texts, why);
    return site ? site : relative_attention_at(match, node, why);
  }
  return std::nullopt;
}

}  // namespace ortune
