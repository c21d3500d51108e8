#include <algorithm>
#include <map>
#include <set>

#include "graph/passes/attention_match.h"
#include "graph/passes/passes.h"

namespace ortune {
namespace {

class Fuser : NodeBuilder {
 public:
  explicit Fuser(Editor& scope) : NodeBuilder{scope}, match_(scope, Premise::nothing_empty) {}

  MatchResult fuse_at(const Node& softmax) {
    constexpr std::int64_t kLeastOpset = 9;  // For Expand and Where.
    if (!softmax.is("Softmax")) return {};
    std::string why = "the fused operator needs opset 9 or newer";
    const auto found = editor.document().opset() < kLeastOpset
                           ? std::nullopt
                           : match_attention(match_, softmax, why);
    if (!found) return weighs_values(editor, softmax) ? MatchResult::miss(why) : MatchResult();
    prefix = softmax.output();
    std::vector inputs{merged(found->queries), merged(found->keys), merged(found->values)};
    const std::string bias = found->maskings.empty() ? "" : bias_of(*found);
    if (found->fills_hide_nan) clear_hidden(*found, inputs[0], inputs[1]);
    spread(*found, bias, inputs);
    if (!bias.empty()) inputs.insert(inputs.end(), {"", "", bias});
    std::string context = editor.add(prefix + "/attention",
                                     {.op = "MultiHeadAttention",
                                      .domain = kMicrosoft,
                                      .inputs = inputs,
                                      .attributes = {{"num_heads", found->queries.heads.factor},
                                                     {"scale", static_cast<float>(found->scale)}}});
    if (found->zeroes_nan) {
      // Weights of zero give zeros, but NaN in a column that has a value that is not finite.
      const std::string idle = add("Mul", {along("ReduceSum", inputs[2], 1), zero()});
      context = add("Where", {add("IsNaN", {context}), idle, context});
    }
    const Ints split{0, 0, found->values.heads.factor, found->values.width.factor};
    Node* join = match_.reader(found->last->output());
    editor.replace(*found->last, {.op = "Reshape", .inputs = {context, list(split)}});
    if (join != nullptr && join->is("Reshape") &&
        match_.facts[join->output()].shape ==
            Sizes{found->batch, found->rows, {split[2] * split[3]}}) {
      editor.replace(*join, {.op = "Identity", .inputs = {context}});
    }
    return MatchResult::hit();
  }

 private:
  std::string zero() { return constant(scalar_of(0.0F)); }
  std::string joined(std::vector<std::string> lists) {
    return add("Concat", std::move(lists), {{"axis", std::int64_t{0}}});
  }

  std::string merged(const Heads& heads) {
    if (match_.facts[heads.value].rank() == 3) return heads.value;
    const Ints shape{0, 0, heads.heads.factor * heads.width.factor};
    return add("Reshape", {heads.value, list(shape)});
  }

  // These two give a list of one number.
  std::string size_of(const std::string& value, std::int64_t axis) {
    return add("Gather", {add("Shape", {value}), list({axis})});
  }
  std::string size_of(const Size& size) {
    if (size.is_known()) return list({size.factor});
    if (grown_.contains(size)) return grown_[size];
    const Facts::Axis& origin = match_.facts.origin(size);
    return size_of(origin.value, origin.index);
  }

  /// The maskings as an additive bias `[batch or 1, heads or 1, queries, keys]`, shared by layers.
  /// A bias can express any mask, which the operator's own mask input cannot.
  const std::string& bias_of(const Attention& attention) {
    const Size& rows = attention.queries.length;
    const Size& columns = attention.values.length;
    std::string& bias = biases_[{attention.maskings, rows, columns}];
    if (bias.empty()) {
      bias = add("Expand", {masked_zero(*this, attention.maskings),
                            joined({list({1, 1}), size_of(rows), size_of(columns)})});
    }
    return bias;
  }

  /// Zeroes the masked keys, and the queries whose keys are all masked.
  void clear_hidden(const Attention& attention, std::string& queries, std::string& keys) {
    std::vector<Masking> fills = attention.maskings;
    std::erase_if(fills, [](const Masking& each) { return each.kind == Masking::Kind::add; });
    const std::string bias = add("Expand", {masked_zero(*this, fills), list({1, 1, 1, 1})});
    const std::string by_key =
        along("Unsqueeze", along("Squeeze", along("Squeeze", bias, 1), 1), 2);
    keys = add("Where", {add("Less", {by_key, zero()}), zero(), keys});
    queries = add("Where", {add("Less", {along("ReduceMax", by_key, 1), zero()}), zero(), queries});
  }

  /// The size that the batches of the operands broadcast to.
  std::string batch_of(const Attention& attention, const std::string& bias) {
    const std::set<Size> batches{attention.queries.batch, attention.keys.batch,
                                 attention.values.batch};
    if (attention.batch.is_known() || batches.contains(attention.batch)) {
      return size_of(attention.batch);
    }
    std::string& batch = grown_[attention.batch];
    if (!batch.empty()) return batch;
    std::string all = zero();
    for (const Size& each : batches) all = add("Expand", {all, size_of(each)});
    return batch = add("Shape", {bias.empty() ? all : add("Expand", {all, size_of(bias, 0)})});
  }

  /// Expands the operands that the original nodes broadcast. The fused one spreads only a bias.
  void spread(const Attention& attention, const std::string& bias,
              std::vector<std::string>& inputs) {
    const auto spread_one = [&](std::string& input, const Heads& heads, const Size& length) {
      if (heads.batch == attention.batch && heads.length == length) return;
      input = add("Expand",
                  {input, joined({batch_of(attention, bias),
                                  size_of(heads.length == length ? Size{1} : length), list({1})})});
    };
    if (attention.rows != attention.queries.length) grown_[attention.rows] = size_of(bias, 2);
    spread_one(inputs[0], attention.queries, attention.rows);
    spread_one(inputs[1], attention.keys, attention.values.length);
    spread_one(inputs[2], attention.values, attention.values.length);
  }

  Matcher match_;
  std::map<std::tuple<std::vector<Masking>, Size, Size>, std::string> biases_;
  /// Sizes that first appear in the scores, which are no longer computed.
  std::map<Size, std::string> grown_;
};

}  // namespace

FusionReport fuse_attention(Document& document) {
  FusionReport report{.pattern = "attention"};
  edit(document, [&](Editor& editor) {
    Fuser fuser(editor);
    try_each_node(editor, report, [&](const Node& node) { return fuser.fuse_at(node); });
  });
  return report;
}

}  // namespace ortune
