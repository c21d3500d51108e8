#include "tasks/transcribe/whisper/step_attention.h"

#include <algorithm>
#include <cmath>

#include "base/named.h"
#include "graph/editor.h"
#include "tasks/transcribe/whisper/decoder_cache.h"

namespace ortune {
namespace {

bool is_text_past(const std::string& name) {
  return name.starts_with("past_key_values.") && name.find(".decoder.") != std::string::npos;
}

/// Rewrites the attention of one scope. With one token, moving the heads' axis changes nothing in
/// memory, and a causal mask hides nothing. The result is checked, so the matching can be loose.
class AttentionRewriter {
 public:
  AttentionRewriter(Editor& editor, const DecoderShape& shape, bool in_place)
      : editor_(editor), shape_(shape), in_place_(in_place) {}

  /// Returns how many layers' attention to the text is now fused.
  std::size_t run() {
    for (Node* node : editor_.nodes()) {
      if (node->is("MatMul")) rewrite(*node);
      if (!in_place_ && is_position_lookup(*node)) editor_.set_input(*node, 1, kPastLength);
      if (in_place_ && node->is("Shape") && is_text_past(node->input())) {
        editor_.replace(*node, {.op = "Identity", .inputs = {kPastShape}});
      }
    }
    return appended_;
  }

 private:
  [[nodiscard]] bool is_position_lookup(const Node& node) const {
    const auto table = node.is("Gather") ? editor_.constant(node.input(0)) : std::nullopt;
    return table &&
           table->shape() == Shape{static_cast<std::int64_t>(shape_.text_positions),
                                   static_cast<std::int64_t>(shape_.heads * shape_.head_size)};
  }

  /// Goes back through changes of shape, and through factors, which are gathered in `scale`.
  std::string origin(std::string value, float& scale) const {
    while (const Node* node = editor_.producer(value)) {
      const auto factor = node->is("Mul") ? editor_.constant(node->input(1)) : std::nullopt;
      if (factor && factor->size() == 1) {
        scale *= static_cast<float>(factor->to_doubles().front());
      } else if (!node->is_any({"Reshape", "Transpose"})) {
        break;
      }
      value = node->input();
    }
    return value;
  }

  /// The product of queries and keys that these weights of attention come from.
  [[nodiscard]] const Node* scores_of(const std::string& weights) const {
    bool normalised = false;
    const Node* node = editor_.producer(weights);
    while (node != nullptr && node->is_any({"Reshape", "Where", "Softmax", "Add"})) {
      normalised = normalised || node->is("Softmax");
      node = editor_.producer(node->input(node->is("Where") ? 2 : 0));
    }
    return normalised && node != nullptr && node->is("MatMul") ? node : nullptr;
  }

  [[nodiscard]] Node* appender(const std::string& value) const {
    Node* node = editor_.producer(value, "Concat");
    return node != nullptr && node->inputs.size() == 2 && is_text_past(node->input()) ? node
                                                                                      : nullptr;
  }

  std::string as_token(const std::string& value, float& scale, bool by_head = false) {
    const auto heads = static_cast<std::int64_t>(shape_.heads);
    const auto size = static_cast<std::int64_t>(shape_.head_size);
    const Ints token = by_head ? Ints{-1, heads, 1, size} : Ints{-1, 1, heads * size};
    return editor_.add(
        "token",
        {.op = "Reshape",
         .inputs = {origin(value, scale), editor_.add_constant("token_shape", tensor_of(token))}});
  }

  /// The node that joins the heads again.
  [[nodiscard]] Node& end_of(Node& mixing) const {
    Node* last = &mixing;
    for (Node* next = editor_.sole_consumer(last->output());
         next != nullptr && next->is_any({"Reshape", "Transpose"});
         next = editor_.sole_consumer(last->output())) {
      last = next;
    }
    return *last;
  }

  void rewrite(Node& mixing) {
    const Node* scores = scores_of(mixing.input(0));
    if (scores == nullptr) return;
    float scale = 1;
    float unused = 1;
    const std::string keys = origin(scores->input(1), scale);
    const std::string values = origin(mixing.input(1), unused);
    Node* more_keys = appender(keys);
    Node* more_values = appender(values);
    const bool of_text = more_keys != nullptr && more_values != nullptr;
    if (!of_text && !keys.starts_with("past_key_values.")) return;

    Node& end = end_of(mixing);
    Node attention{.op = in_place_ ? "DecoderMaskedMultiHeadAttention" : "MultiHeadAttention",
                   .domain = kMicrosoft,
                   .inputs = {as_token(scores->input(0), scale), keys, values},
                   .outputs = {end.output()}};
    attention.attributes = {{"num_heads", static_cast<std::int64_t>(shape_.heads)},
                            {"scale", scale}};
    if (of_text) ++appended_;
    if (of_text && !in_place_) {
      for (Node* more : {more_keys, more_values}) {
        editor_.set_input(*more, 1, as_token(more->input(1), unused, true));
      }
    } else if (of_text) {
      attention.inputs = {attention.input(0),
                          as_token(more_keys->input(1), unused),
                          as_token(more_values->input(1), unused),
                          "",
                          "",
                          more_keys->input(0),
                          more_values->input(0),
                          kPastLength};
      attention.outputs.insert(attention.outputs.end(), {keys, values});
      attention.attributes["past_present_share_buffer"] = std::int64_t{1};
      editor_.remove(*more_keys);
      editor_.remove(*more_values);
    }
    editor_.remove(end);
    editor_.add(std::move(attention));
  }

  Editor& editor_;
  const DecoderShape& shape_;
  bool in_place_;
  std::size_t appended_ = 0;
};

/// Some exports give their attention weights too, which would keep the old nodes alive.
void drop_other_outputs(Graph& graph) {
  for (auto output = graph.outputs.begin(); output != graph.outputs.end();) {
    if (output->name == "logits" || output->name.starts_with("present.")) {
      ++output;
      continue;
    }
    for (Node& node : graph.nodes) {
      const auto at = std::ranges::find(node.outputs, output->name);
      if (!node.is("If") || at == node.outputs.end()) continue;
      const auto index = at - node.outputs.begin();
      for (Subgraph& branch : node.subgraphs) {
        if (index < std::ssize(branch.graph.outputs)) {
          branch.graph.outputs.erase(branch.graph.outputs.begin() + index);
        }
      }
      node.outputs.erase(at);
    }
    output = graph.outputs.erase(output);
  }
}

/// The same call for the new graph. The spare positions must not count, so they hold NaN.
Tensors with_room(Tensors step) {
  constexpr std::int64_t kSpare = 3;
  Shape before;
  for (auto& [name, tensor] : step) {
    if (!is_text_past(name)) continue;
    before = tensor.shape();
    const Tensor roomy(DataType::float32, {before[0], before[1], before[2] + kSpare, before[3]});
    std::ranges::fill(roomy.mutable_data<float>(), std::nanf(""));
    copy_positions(tensor, roomy, before[2]);
    tensor = roomy;
  }
  step.push_back({kPastLength, tensor_of(std::vector{static_cast<std::int32_t>(before.at(2))})});
  step.push_back({kPastShape, tensor_of(before)});
  return step;
}

bool agree(const Tensors& first, const Tensors& second) {
  constexpr double kLargestError = 1e-5;
  const std::vector<double> ours = find_named(first, "logits")->tensor.to_doubles();
  const std::vector<double> theirs = find_named(second, "logits")->tensor.to_doubles();
  if (ours.size() != theirs.size()) return false;
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    error += (ours[i] - theirs[i]) * (ours[i] - theirs[i]);
    size += theirs[i] * theirs[i];
  }
  return error <= size * kLargestError * kLargestError;
}

Declaration vector_input(const char* name, DataType type, std::int64_t size) {
  return {{.name = name, .type = type, .shape = std::vector<Dimension>{{.size = size}}}};
}

/// The logits for those of `inputs` that the graph has.
Tensors evaluate_step(const Document& decoder, Tensors inputs, const Evaluator& evaluate) {
  std::erase_if(inputs, [&](const NamedTensor& each) {
    return find_named(decoder.graph.inputs, each.name) == nullptr;
  });
  return evaluate(decoder, inputs);
}

/// Puts `changed`, which takes `new_step`, in the place of `decoder` once its attention is fused.
void replace_if_same(Document& decoder, Document changed, const DecoderShape& shape, bool in_place,
                     const Tensors& step, const Tensors& new_step, const Evaluator& evaluate) {
  std::size_t layers = 0;
  edit(changed,
       [&](Editor& editor) { layers += AttentionRewriter(editor, shape, in_place).run(); });
  try {
    if (layers == shape.layers &&
        agree(evaluate_step(changed, new_step, evaluate), evaluate_step(decoder, step, evaluate))) {
      decoder = std::move(changed);
    }
  } catch (const Error& error) {
    // The runtime lacks the operator, or the graph is not what it seemed.
    if (error.code() == ErrorCode::cancelled) throw;
  }
}

}  // namespace

void append_in_place(Document& decoder, const DecoderShape& shape, const Tensors& step,
                     const Evaluator& evaluate) {
  Document changed = decoder;
  drop_other_outputs(changed.graph);
  changed.graph.inputs.push_back(vector_input(kPastLength, DataType::int32, 1));
  changed.graph.inputs.push_back(vector_input(kPastShape, DataType::int64, 4));
  replace_if_same(decoder, std::move(changed), shape, true, step, with_room(step), evaluate);
}

void fuse_step(Document& decoder, const DecoderShape& shape, Tensors step,
               const Evaluator& evaluate) {
  const auto past = std::ranges::find_if(step, is_text_past, &NamedTensor::name);
  if (past == step.end()) return;
  const auto length = static_cast<std::int32_t>(past->tensor.shape().at(2));
  step.push_back({kPastLength, tensor_of(std::vector{length})});
  Document changed = decoder;
  changed.graph.inputs.push_back(vector_input(kPastLength, DataType::int32, 1));
  replace_if_same(decoder, std::move(changed), shape, false, step, step, evaluate);
}

}  // namespace ortune
