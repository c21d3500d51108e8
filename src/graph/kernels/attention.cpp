// Writes the Attention node for each layer that attention_at() finds.

#include "graph/kernels/attention_site.h"
#include "graph/kernels/kernels.h"
#include "graph/kernels/position_tables.h"

namespace ortune {
namespace {

/// Why the kernel cannot take these operands together; null if it can.
const char* misfit_of(const Matcher& match, const AttentionSite& site) {
  const auto& [queries, keys, values] = std::tie(site.queries, site.keys, site.values);
  if (queries.group != 1 || keys.group != values.group || queries.heads != keys.heads ||
      keys.heads != values.heads || queries.width != keys.width || keys.width != values.width) {
    return "queries, keys and values have heads of different widths or numbers";
  }
  if (keys.stride != values.stride || (keys.stride != 0 && keys.stride != queries.stride)) {
    return "the heads of queries, keys and values lie at different distances";
  }
  const auto tables = [](const View& of) {
    return of.rotation ? std::optional(of.rotation->tables) : std::nullopt;
  };
  if (values.view.norm || values.view.rotation || values.view.scale != 1 ||
      tables(queries.view) != tables(keys.view) ||
      (queries.view.norm && keys.view.norm &&
       queries.view.norm->epsilon != keys.view.norm->epsilon)) {
    return "the values are transformed, or queries and keys are in different ways";
  }
  if (!queries.view.texts.is(1) && (keys.view.texts.is(1) || values.view.texts.is(1))) {
    return "the whole batch shares its keys or values";
  }
  const Fact& bias = match.facts[site.bias];
  if ((bias.rank() == 0 || bias.width() == 1) && !keys.view.length.is(1)) {
    return "the mask has no axis for the keys";
  }
  return nullptr;
}

class AttentionWriter : NodeBuilder {
 public:
  /// Layers share their tables.
  using Tables = std::map<std::pair<std::string, RotaryTables>, std::string>;

  AttentionWriter(Matcher& match, Tables& tables)
      : NodeBuilder{match.editor}, match_(match), tables_(tables) {}

  void write(const AttentionSite& site) {
    prefix = site.last->output();
    const View& queries = site.queries.view;
    const View& keys = site.keys.view;
    Operands inputs{{"query", tokens_of(queries)},
                    {"key", tokens_of(keys)},
                    {"value", tokens_of(site.values.view)},
                    {"score_bias", site.bias}};
    fused::Attributes attributes{.columns = site.queries.heads * site.queries.width,
                                 .heads = site.queries.heads,
                                 .group = site.keys.group,
                                 .head_stride = site.queries.stride,
                                 .ahead = site.causal ? 1 : 0,
                                 .query_start = queries.start,
                                 .key_start = keys.start,
                                 .value_start = site.values.view.start,
                                 .zero_nan = site.zeroes_nan ? 1 : 0,
                                 .scale = static_cast<float>(site.scale)};
    for (const auto& [name, norm] :
         {std::pair{"query_gain", queries.norm}, {"key_gain", keys.norm}}) {
      if (!norm) continue;
      inputs[name] = norm->gain;
      attributes.epsilon = norm->epsilon;
    }
    if (queries.rotation) {
      const RotaryTables& tables = queries.rotation->tables;
      inputs["cosines"] = table(tables.cosines, tables);
      inputs["sines"] = table(tables.sines, tables);
      attributes.interleaved = tables.interleaved ? 1 : 0;
    }
    if (const auto& relative = site.relative) {
      inputs["positions"] = tokens_of(relative->positions.view);
      inputs["content_bias"] = constant(relative->content_bias);
      inputs["position_bias"] = constant(relative->position_bias);
      attributes.position_start = relative->positions.view.start;
    }
    const fused::Signature& op = site.relative ? fused::kRelativeAttention : fused::kAttention;
    const std::string context = editor.add(fused_node(editor, op, inputs, {}, attributes)).output();
    hand_over(match_, *this, site, context);
  }

 private:
  /// The source with three axes.
  std::string tokens_of(const View& view) {
    const Sizes shape = match_.facts[view.source].shape.value_or(Sizes());
    if (shape.size() == 3) return view.source;
    const Size columns = match_.facts.symbols().product(std::span(shape).subspan(2));
    return add("Reshape", {view.source, list({0, 0, columns.factor})});
  }

  /// `[texts or 1, length, rotary width]`.
  const std::string& table(const std::string& given, const RotaryTables& how) {
    std::string& made = tables_[{given, how}];
    if (!made.empty()) return made;
    const std::int64_t rank = match_.facts[given].rank();
    made = how.positions.empty() ? given : add("Gather", {given, how.positions});
    if (how.head_axis) made = along("Squeeze", made, rank + *how.head_axis);
    if (!how.by_pair) return made;
    const std::int64_t last = rank - 1 + (how.positions.empty() ? 0 : 1) - (how.head_axis ? 1 : 0);
    const std::int64_t pairs = match_.facts[given].width();
    Ints columns(2 * pairs);
    for (std::int64_t i = 0; i < 2 * pairs; ++i) columns[i] = how.interleaved ? i / 2 : i % pairs;
    return made = add("Gather", {made, list(columns)}, {{"axis", last}});
  }

  Matcher& match_;
  Tables& tables_;
};

/// Moves the biases after a Split to before it, where the GEMM can add them.
void hoist_biases(Matcher& match, Node& split) {
  Editor& editor = match.editor;
  const Fact& input = match.facts[split.input()];
  if (!split.is("Split") || !match.is_last_axis(split.integer("axis", 0), split.input())) return;
  std::vector<float> all(input.width());
  Node changed = split;
  std::vector<Node*> sums;
  for (std::string& part : changed.outputs) {
    Node* sum = editor.sole_consumer(part);
    const auto bias = match.with_vector(sum, "Add");
    const auto cut = cut_of(match, part);
    if (!bias || !cut) continue;
    std::ranges::copy(bias->vector.data<float>(), all.begin() + cut->start);
    part = sum->output();
    sums.push_back(sum);
  }
  if (sums.empty()) return;
  for (Node* sum : sums) editor.remove(*sum);
  const NodeBuilder make{editor, split.input()};
  changed.inputs[0] = make.add("Add", {split.input(), make.constant(tensor_of(all))});
  editor.replace(split, std::move(changed));
}

}  // namespace

FusionReport take_attention(Editor& editor, Premise premise, const Evaluator& evaluate,
                            std::size_t panel) {
  Matcher before(editor, premise);
  for (Node* node : editor.nodes()) hoist_biases(before, *node);
  editor.tidy();
  Matcher strict(editor, premise);
  // Masks and rotary tables have the sizes of other inputs. The kernel checks that they fit.
  Matcher aligned(editor, Premise::texts);
  AttentionWriter::Tables tables;
  PositionTables positions(strict, evaluate, panel);
  FusionReport report{.pattern = "attention"};
  try_each_node(editor, report, [&](Node& node) {
    Matcher& match = node.domain.empty() ? aligned : strict;
    std::string why;
    const auto site = attention_at(match, node, premise == Premise::texts, why);
    if (!site) return MatchResult::miss(why);
    if (const char* misfit = misfit_of(match, *site)) return MatchResult::miss(misfit);
    if (site->relative && !positions.take(site->relative->positions.view.source)) {
      return MatchResult::miss("its relative positions are not known to cover both directions");
    }
    AttentionWriter(match, tables).write(*site);
    return MatchResult::hit();
  });
  return report;
}

}  // namespace ortune
