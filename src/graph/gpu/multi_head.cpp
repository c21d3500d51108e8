// Writes MultiHeadAttention for each layer that attention_at() finds, with the norm, the rotation
// and the repeats of its heads as operators before it.

#include "graph/gpu/projections.h"
#include "graph/gpu/rotation.h"
#include "graph/gpu/steps.h"
#include "graph/kernels/attention_site.h"

namespace ortune {
namespace {

/// Why the operator cannot take the layer; null if it can.
const char* multi_head_misfit(const AttentionSite& site, bool has_causal) {
  const auto& [queries, keys, values] = std::tie(site.queries, site.keys, site.values);
  const auto tables = [](const View& of) {
    return of.rotation ? std::optional(of.rotation->tables) : std::nullopt;
  };
  if (site.relative) return "it has a Conformer's relative positions";
  if (queries.group != 1 || queries.heads != keys.heads || keys.heads != values.heads ||
      queries.width != keys.width || keys.width != values.width) {
    return "queries, keys and values have heads of different widths or numbers";
  }
  if (values.view.norm || values.view.rotation || values.view.scale != 1 ||
      tables(queries.view) != tables(keys.view)) {
    return "the values are transformed, or queries and keys are rotated in different ways";
  }
  if (!queries.view.texts.is(1) && (keys.view.texts.is(1) || values.view.texts.is(1))) {
    return "the whole batch shares its keys or values";
  }
  if (site.causal && (!has_causal || queries.view.length != keys.view.length)) {
    return "it is causal in a way that the provider's operator is not";
  }
  return nullptr;
}

class MultiHeadWriter {
 public:
  MultiHeadWriter(Matcher& match, bool has_causal)
      : match_(match), rotations_(match), has_causal_(has_causal) {}

  MatchResult write_at(Node& node, bool of_texts) {
    const bool is_fused = node.is("MultiHeadAttention", kMicrosoft);
    std::string why;
    const auto site = attention_at(match_, node, of_texts, why);
    if (is_fused && (!site || !site->queries.view.rotation)) return MatchResult::hit();
    if (!site) return MatchResult::miss(why);
    const auto fail = [&](const char* reason) {
      return is_fused ? MatchResult::hit() : MatchResult::miss(reason);
    };
    if (const char* misfit = multi_head_misfit(*site, has_causal_)) return fail(misfit);
    std::optional<RotaryLayout> layout;
    if (const auto& rotation = site->keys.view.rotation) {
      layout = rotary_layout(match_, rotation->tables, site->keys.heads / site->keys.group,
                             site->keys.width);
      if (!layout) return fail("its rotary tables are not known to have one angle for each pair");
    }

    const NodeBuilder make{match_.editor, node.output() + "/gpu"};
    const std::vector inputs{operand(make.prefix + "/queries", site->queries, layout),
                             operand(make.prefix + "/keys", site->keys, layout),
                             operand(make.prefix + "/values", site->values, std::nullopt)};
    if (is_fused) {
      for (std::size_t i = 0; i < inputs.size(); ++i) match_.editor.set_input(node, i, inputs[i]);
      node.attributes["scale"] = static_cast<float>(site->scale);
    } else {
      hand_over(match_, make, *site, context_of(make, *site, inputs));
    }
    return MatchResult::hit();
  }

 private:
  std::string context_of(const NodeBuilder& make, const AttentionSite& site,
                         const std::vector<std::string>& inputs) {
    Node node{.op = "MultiHeadAttention",
              .domain = kMicrosoft,
              .inputs = inputs,
              .attributes = {{"num_heads", site.queries.heads},
                             {"scale", static_cast<float>(site.scale)}}};
    if (site.causal) node.attributes["unidirectional"] = std::int64_t{1};
    if (site.bias.empty()) return make.add(std::move(node));

    std::string& sizes = sizes_[{site.queries.view.length, site.keys.view.length}];
    if (sizes.empty()) {
      const auto length = [&](const std::string& value) {
        return make.add("Gather", {make.add("Shape", {value}), make.list({1})});
      };
      sizes = make.add("Concat", {make.list({1, 1}), length(inputs[0]), length(inputs[1])},
                       {{"axis", std::int64_t{0}}});
    }
    node.inputs.insert(node.inputs.end(), {"", "", make.add("Expand", {site.bias, sizes})});
    std::string context = make.add(std::move(node));
    if (!site.zeroes_nan) return context;
    const std::string idle =
        make.add("Mul", {make.along("ReduceSum", inputs[2], 1), make.constant(scalar_of(0.0F))});
    return make.add("Where", {make.add("IsNaN", {context}), idle, context});
  }

  /// `[texts, length, heads * width]`.
  std::string operand(const std::string& prefix, const HeadColumns& of,
                      const std::optional<RotaryLayout>& layout) {
    const NodeBuilder make{match_.editor, prefix};
    const View& view = of.view;
    const std::int64_t heads = of.heads / of.group;
    const Ints order = layout ? layout->order : column_range(0, of.width);
    Ints columns;
    for (std::int64_t head = 0; head < heads; ++head) {
      for (const std::int64_t i : order) columns.push_back(view.start + (head * of.stride) + i);
    }
    std::string value = taken(make, view.source, columns);
    const auto reshape = [&](const Ints& shape) {
      value = make.add("Reshape", {value, make.list(shape)});
    };
    if (view.norm) {
      const Tensor gain = match_.editor.constant(view.norm->gain).value_or(Tensor());
      reshape({0, 0, heads, of.width});
      value =
          make.add("SimplifiedLayerNormalization", {value, make.constant(columns_of(gain, order))},
                   {{"axis", std::int64_t{-1}}, {"epsilon", view.norm->epsilon}});
      reshape({0, 0, heads * of.width});
    }
    if (view.rotation && layout) {
      value = rotations_.rotated(make, value, heads, view.rotation->tables, *layout);
    }
    if (of.group > 1) {
      reshape({0, 0, heads, 1, of.width});
      value = make.add("Expand", {value, make.list({of.group, 1})});
      reshape({0, 0, of.heads * of.width});
    }
    return value;
  }

  /// A GEMM of their own gives the columns with less traffic than a copy does.
  std::string taken(const NodeBuilder& make, const std::string& source, const Ints& columns) {
    if (const auto projection = token_projection_of(match_, source, columns)) {
      return make.add(projections_.last_node(make, *projection));
    }
    const Sizes shape = match_.facts[source].shape.value_or(Sizes());
    const Size width = match_.facts.symbols().product(std::span(shape).subspan(2));
    std::string rows =
        shape.size() == 3 ? source : make.add("Reshape", {source, make.list({0, 0, width.factor})});
    if (columns == column_range(0, width.factor)) return rows;
    return make.add("Gather", {rows, make.list(columns)}, {{"axis", std::int64_t{2}}});
  }

  Matcher& match_;
  ProjectionWriter projections_;
  RotationWriter rotations_;
  bool has_causal_;
  std::map<std::pair<Size, Size>, std::string> sizes_;  ///< Of the scores, which layers share.
};

}  // namespace

FusionReport write_multi_head(Editor& editor, Premise premise, bool has_causal) {
  // Masks and rotary tables have the sizes of other inputs. The operators check that they fit.
  Matcher aligned(editor, Premise::texts);
  MultiHeadWriter writer(aligned, has_causal);
  FusionReport report{.pattern = "attention"};
  try_each_node(editor, report,
                [&](Node& node) { return writer.write_at(node, premise == Premise::texts); });
  return report;
}

FusionReport merge_self_attention(Editor& editor, Premise premise) {
  const Matcher match(editor, premise);
  ProjectionWriter writer;
  FusionReport report{.pattern = "qkv"};
  try_each_node(editor, report, [&](Node& node) -> MatchResult {
    if (!node.is("MultiHeadAttention", kMicrosoft) || node.outputs.size() != 1 ||
        node.inputs.size() > node.position("past") || !node.input("bias").empty()) {
      return {};
    }
    const std::int64_t width = match.facts[node.input("query")].width();
    std::vector<Projection> parts;
    std::vector<float> bias;
    for (const char* name : {"query", "key", "value"}) {
      const std::string& value = node.input(name);
      if (match.facts[value].rank() != 3 || match.facts[value].width() != width ||
          match.reader(value) == nullptr) {
        return {};
      }
      const auto part = token_projection_of(match, value, column_range(0, width));
      if (!part || (!parts.empty() && part->input != parts[0].input)) return {};
      parts.push_back(*part);
      bias.insert(bias.end(), part->bias.begin(), part->bias.end());
    }
    const NodeBuilder make{editor, node.output()};
    Node merged{
        .op = "Attention",
        .domain = kMicrosoft,
        .inputs = {parts[0].input, writer.weights(make, parts), make.constant(tensor_of(bias)),
                   node.input("mask"), "", node.input("attention_bias")},
        .attributes = node.attributes};
    while (merged.inputs.back().empty()) merged.inputs.pop_back();
    editor.replace(node, std::move(merged));
    return MatchResult::hit();
  });
  return report;
}

}  // namespace ortune
