// What lies between the attention layers: activations, gates, layer scales and norms.

#include <algorithm>

#include "graph/gpu/projections.h"
#include "graph/gpu/steps.h"
#include "graph/kernels/activation.h"
#include "graph/kernels/kernels.h"
#include "graph/kernels/views.h"

namespace ortune {
namespace {

MatchResult fuse_activation_of(const Matcher& match, const std::string& value) {
  if (match.facts[value].type != DataType::float32) return {};
  const auto found = activation_after(match, value);
  if (!found || match.editor.sole_consumer(value) == found->last) return {};
  Node node{.domain = kMicrosoft, .inputs = {value}};
  if (found->kind == fused::Activation::tanh_gelu) {
    node.op = "FastGelu";
  } else if (found->kind == fused::Activation::swish) {
    node.op = "QuickGelu";
    node.attributes["alpha"] = found->slope;
  } else {
    return {};
  }
  match.editor.replace(*found->last, std::move(node));
  return MatchResult::hit();
}

/// Whether the value is a GEMM's result, perhaps with a bias, and nothing else reads the steps.
bool is_whole_layer(const Matcher& match, const std::string& value) {
  const Node* node = match.editor.producer(value);
  const auto biased = match.with_vector(node, "Add");
  if (!biased) return match.weights(node).has_value();
  return match.editor.sole_consumer(biased->value) != nullptr &&
         match.weights(match.editor.producer(biased->value));
}

/// The two halves, if the value is only cut in two along its last axis.
std::vector<std::string> halves_of(const Matcher& match, const std::string& value) {
  std::vector<std::string> parts;
  for (const Node* user : match.editor.consumers(value)) {
    if (!user->is_any({"Slice", "Split"})) return {};
    parts.insert(parts.end(), user->outputs.begin(), user->outputs.end());
  }
  return parts.size() == 2 && !match.editor.is_output(value) ? parts : std::vector<std::string>();
}

/// Gives each value, under its name, a GEMM of its own. It does nothing unless all can have one.
void write_as_gemms(const Matcher& match, ProjectionWriter& writer,
                    const std::vector<std::string>& values) {
  std::vector<Projection> parts;
  for (const std::string& value : values) {
    const std::int64_t width = match.facts[value].width();
    const auto part = projection_of(match, value, width, column_range(0, width));
    if (!part) return;
    parts.push_back(*part);
  }
  for (const std::string& value : values) {
    if (Node* old = match.editor.producer(value)) match.editor.remove(*old);
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    Node last = writer.last_node({match.editor, values[i]}, parts[i]);
    last.outputs = {values[i]};
    match.editor.add(std::move(last));
  }
}

MatchResult fuse_skip_norm_at(const Matcher& match, Node& node) {
  Editor& editor = match.editor;
  const auto norm = match_norm(match, node);
  if (!norm) return {};
  Node* sum = editor.producer(norm->input);
  const std::int64_t rank = match.facts[norm->input].rank();
  const auto parts = rank == 2 || rank == 3 ? summands_of(match, sum) : std::nullopt;
  Node fused{.outputs = {node.output()}, .attributes = {{"epsilon", norm->epsilon}}};
  if (!parts) {
    if (is_norm_operator(node)) return {};
    fused.op = "SimplifiedLayerNormalization";
    fused.inputs = {norm->input, norm->gain};
    fused.attributes["axis"] = std::int64_t{-1};
    editor.replace(node, std::move(fused));
    return MatchResult::hit();
  }
  fused.op = norm->rms ? "SkipSimplifiedLayerNormalization" : "SkipLayerNormalization";
  fused.domain = kMicrosoft;
  fused.inputs = {parts->input, parts->residual, norm->gain};
  if (!norm->rms) fused.inputs.push_back(norm->shift);
  fused.inputs.push_back(parts->bias);
  while (fused.inputs.back().empty()) fused.inputs.pop_back();
  // In a pre-norm transformer, the sum is also the next block's residual.
  const std::size_t own_uses = is_norm_operator(node) ? 1 : 2;
  if (editor.is_output(norm->input) || editor.consumers(norm->input).size() > own_uses) {
    fused.outputs.insert(fused.outputs.end(), {"", "", norm->input});
    editor.remove(*sum);
  }
  editor.replace(node, std::move(fused));
  return MatchResult::hit();
}

}  // namespace

FusionReport fuse_activations(Editor& editor, Premise premise) {
  const Matcher match(editor, premise);
  FusionReport report{.pattern = "activation"};
  for (const Node* node : editor.nodes()) {
    if (!node->is_any({"Add", "Gemm", "MatMul", "Slice", "Split"})) continue;
    for (const std::string& value : node->outputs) {
      fuse_activation_of(match, value).add_to(report, value);
    }
  }
  return report;
}

void reshape_gemms(Editor& editor, Premise premise) {
  const Matcher match(editor, premise);
  ProjectionWriter writer;
  for (const Node* node : editor.nodes()) {
    const std::string value = node->output();
    if (node->op.empty() || !is_whole_layer(match, value)) continue;
    const Node* next = editor.sole_consumer(value);
    const bool is_scaled = match.scaling(next) || match.with_vector(next, "Mul");
    write_as_gemms(match, writer,
                   is_scaled ? std::vector{next->output()} : halves_of(match, value));
  }
}

FusionReport fuse_skip_norms(Editor& editor, Premise premise) {
  const Matcher match(editor, premise);
  FusionReport report{.pattern = "norm"};
  try_each_node(editor, report, [&](Node& node) { return fuse_skip_norm_at(match, node); });
  return report;
}

}  // namespace ortune
