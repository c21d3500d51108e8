#include "graph/head.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/half.h"
#include "base/named.h"
#include "graph/passes/match.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// A block of this many logits a token stays in the cache while it is pooled.
constexpr std::int64_t kTermsABlock = 2048;

/// The logits over a vocabulary, of which any range can be computed alone.
class VocabularyLogits {
 public:
  VocabularyLogits(Editor& editor, const std::string& logits, std::int64_t declared_size)
      : make_{editor, logits + "/head"}, logits_(logits), size_(declared_size) {
    const Node* product = editor.producer(logits);
    if (const Node* sum = editor.producer(logits, "Add")) {
      const std::size_t at = editor.constant(sum->input(0)) ? 0 : 1;
      bias_ = editor.constant(sum->input(at), DataType::float32, 1);
      product = bias_ ? editor.producer(sum->input(1 - at)) : nullptr;
    }
    if (product == nullptr || !product->is("MatMul")) return;
    // A matrix that is tied to the embeddings has a row for each token.
    const Node* turn = editor.producer(product->input(1), "Transpose");
    by_token_ = turn != nullptr;
    weights_ = editor.constant(by_token_ ? turn->input() : product->input(1), DataType::float32, 2);
    states_ = product->input(0);
    if (weights_) size_ = weights_->shape()[by_token_ ? 0 : 1];
    if (bias_ && std::cmp_not_equal(bias_->size(), size_)) weights_.reset();
  }

  /// Whether range() computes less than the whole. A quantised graph has no plain weights to cut.
  [[nodiscard]] bool can_be_cut() const { return weights_.has_value(); }
  /// 0 if unknown.
  [[nodiscard]] std::int64_t size() const { return size_; }

  [[nodiscard]] std::string range(std::int64_t first, std::int64_t count) const {
    if (!weights_) {
      return make_.add(
          "Slice", {logits_, make_.list({first}), make_.list({first + count}), make_.list({2})});
    }
    const std::int64_t width = weights_->shape()[by_token_ ? 1 : 0];
    const auto all = weights_->data<float>();
    const Tensor columns(DataType::float32, {width, count});
    auto to = columns.mutable_data<float>().begin();
    for (std::int64_t row = 0; row < width; ++row) {
      for (std::int64_t token = first; token < first + count; ++token) {
        *to++ = all[by_token_ ? (token * width) + row : (row * size_) + token];
      }
    }
    std::string product = make_.add("MatMul", {states_, make_.constant(columns)});
    if (!bias_) return product;
    const auto own = bias_->data<float>().subspan(first, count);
    return make_.add("Add",
                     {product, make_.constant(tensor_of(std::vector(own.begin(), own.end())))});
  }

 private:
  NodeBuilder make_;
  std::string logits_;
  std::int64_t size_;
  std::string states_;
  std::optional<Tensor> weights_;
  std::optional<Tensor> bias_;
  bool by_token_ = false;
};

Node choice_of(const Head& head, const VocabularyLogits& logits) {
  Node node{.op = head.tokens.size() == 1 ? "Identity" : "Sub"};
  for (const std::int64_t token : head.tokens) {
    if (token < 0 || (logits.size() > 0 && token >= logits.size())) {
      throw Error(ErrorCode::invalid_model,
                  fmt::format("the graph has no logit for token {}", token),
                  fmt::format("its vocabulary has {} tokens", logits.size()),
                  "use the side files of the model that was exported");
    }
    node.inputs.push_back(logits.range(token, 1));
  }
  return node;
}

Node splade_of(const Head& head, const VocabularyLogits& logits, Editor& editor) {
  const NodeBuilder make{editor, head.output + "/splade"};
  const std::string mask =
      make.along("Unsqueeze", make.add(cast_node(head.inputs.at(0), DataType::float32)), 2);
  const auto saturated = [&](const std::string& value) {
    std::string weights = make.add("Relu", {value});
    for (int i = 0; i < head.logarithms; ++i) {
      weights = make.add("Log", {make.add("Add", {weights, make.constant(scalar_of(1.F))})});
    }
    return weights;
  };
  // The saturation is monotonic, so a maximum can be taken before it.
  const auto pooled = [&](const std::string& block) {
    const std::string masked = make.add("Mul", {block, mask});
    return head.sums ? make.along("ReduceSum", saturated(masked), 1)
                     : saturated(make.along("ReduceMax", masked, 1));
  };
  std::vector<std::string> blocks;
  if (!logits.can_be_cut()) {
    blocks.push_back(pooled(make.add(cast_node(head.output, DataType::float32))));
  }
  for (std::int64_t first = 0; logits.can_be_cut() && first < logits.size();
       first += kTermsABlock) {
    blocks.push_back(pooled(logits.range(first, std::min(kTermsABlock, logits.size() - first))));
  }
  return {.op = "Flatten", .inputs = {make.add("Concat", blocks, {{"axis", std::int64_t{2}}})}};
}

bool pools(const Head& head) { return head.kind >= Head::Kind::mean; }

/// In standard operators. What lies at padded positions is never read, since it may be NaN.
Node pooling_of(const Head& head, const ValueInfo& own, Editor& editor) {
  const NodeBuilder make{editor, head.output + "/pooling"};
  const auto floats = [&](const std::string& value) {
    return make.add(cast_node(value, DataType::float32));
  };
  if (head.kind == Head::Kind::first) {
    return cast_node(make.add("Gather", {head.output, make.constant(scalar_of(std::int64_t{0}))},
                              {{"axis", std::int64_t{1}}}),
                     DataType::float32);
  }
  const std::string mask = floats(head.inputs.at(0));
  const std::string tokens = own.type == DataType::float32 ? head.output : floats(head.output);
  const std::string is_text =
      make.add("Greater", {make.along("Unsqueeze", mask, 2), make.constant(scalar_of(0.F))});
  const auto padded_with = [&](float number) {
    return make.add("Where", {is_text, tokens, make.constant(scalar_of(number))});
  };
  const std::string count = make.along("ReduceSum", mask, 1);
  std::string weights =
      make.add("Div", {mask, make.add("Max", {count, make.constant(scalar_of(1.F))})});
  if (head.kind == Head::Kind::last) {
    // The mask less itself, moved one position to the left.
    const std::string rest =
        make.add("Slice", {mask, make.list({1}), make.list({INT32_MAX}), make.list({1})});
    const std::string start =
        make.add("Slice", {mask, make.list({0}), make.list({1}), make.list({1})});
    const std::string moved =
        make.add("Concat", {rest, make.add("Sub", {start, start})}, {{"axis", std::int64_t{1}}});
    weights = make.add("Sub", {mask, moved});
  }
  std::string pooled = make.add("MatMul", {make.along("Unsqueeze", weights, 1), padded_with(0)});
  if (head.kind == Head::Kind::max) {
    // A device's maximum may skip a NaN, which the mean then brings back.
    pooled = make.add("Add", {make.along("ReduceMax", padded_with(-kLargestHalf), 1),
                              make.add("Sub", {pooled, pooled})});
  }
  return {.op = "Flatten", .inputs = {pooled}};
}

ValueInfo output_of(const Head& head, const ValueInfo& own) {
  if (head.kind == Head::Kind::part) return own;
  std::vector<Dimension> axes = own.shape.value_or(std::vector<Dimension>());
  axes.resize(3);
  if (head.kind == Head::Kind::splade || pools(head)) {
    return {.name = pools(head) ? Head::kPooledOutput : Head::kSpladeOutput,
            .type = DataType::float32,
            .shape = std::vector{axes[0], axes[2]}};
  }
  return {.name = Head::kChoiceOutput,
          .type = own.type,
          .shape = std::vector{axes[0], axes[1], Dimension{1}}};
}

template <class Values>
const ValueInfo& start_of(const Head& head, const Values& outputs) {
  if (const auto* found = find_named(outputs, head.output)) return *found;
  throw Error(ErrorCode::invalid_model, fmt::format("the graph has no output `{}`", head.output),
              "the task starts from it", "use another of the model's files");
}

}  // namespace

GraphInfo Head::signature(GraphInfo graph) const {
  graph.outputs = {output_of(*this, start_of(*this, graph.outputs))};
  std::erase_if(graph.inputs, [&](const ValueInfo& input) {
    return kind == Kind::part && std::ranges::count(inputs, input.name) == 0;
  });
  return graph;
}

void Head::attach(Document& document) const {
  const ValueInfo own = start_of(*this, document.graph.outputs);
  const ValueInfo made = output_of(*this, own);
  edit_main(document, [&](Editor& editor) {
    if (pools(*this)) {
      Node last = pooling_of(*this, own, editor);
      last.outputs = {made.name};
      editor.add(std::move(last));
    } else if (kind != Kind::part) {
      const std::int64_t size =
          own.shape && !own.shape->empty() ? own.shape->back().size.value_or(0) : 0;
      const VocabularyLogits logits(editor, output, size);
      Node last =
          kind == Kind::choice ? choice_of(*this, logits) : splade_of(*this, logits, editor);
      last.outputs = {made.name};
      editor.add(std::move(last));
    }
    editor.graph().outputs = {{made}};
    editor.tidy();
    std::erase_if(editor.graph().inputs, [&](const Declaration& input) {
      if (kind != Kind::part || std::ranges::count(inputs, input.name) > 0 ||
          editor.graph().initializers.contains(input.name)) {
        return false;
      }
      if (!editor.is_needed(input.name)) return true;
      throw Error(ErrorCode::invalid_model, fmt::format("`{}` cannot be computed alone", output),
                  fmt::format("it depends on the input `{}`", input.name),
                  "`ortune run` runs the whole graph");
    });
  });
}

}  // namespace ortune
