#include "graph/portable/portable.h"

#include <algorithm>

#include "graph/kernels/kernels.h"
#include "graph/passes/passes.h"
#include "graph/portable/steps.h"

namespace ortune {
namespace {

constexpr std::int64_t kOpsetWithLayerNorm = 17;
constexpr std::int64_t kOpsetWithGelu = 20;

bool has_node(Document& document, const std::function<bool(const Node*)>& wanted) {
  bool found = false;
  edit(document,
       [&](const Editor& editor) { found |= std::ranges::any_of(editor.nodes(), wanted); });
  return found;
}

/// What both rewrites do. Empty if the graph has to keep an older opset.
std::vector<FusionReport> standardise(Document& document, const Evaluator& evaluate) {
  fold(document, evaluate);
  if (!raise_opset(document, kOpsetWithLayerNorm)) return {};
  std::vector<FusionReport> reports{expand_contrib_operators(document)};
  fold(document, evaluate);
  // What is left is arithmetic that both providers take, so it is no miss.
  reports.emplace_back(fuse_layer_norm(document)).missed.clear();
  reports.push_back(straighten_attention(document));
  return reports;
}

void finish_standard_form(Document& document, const Evaluator& evaluate) {
  fold(document, evaluate);
  if (!has_node(document, [](const Node* node) { return node->domain == kMicrosoft; })) {
    document.opsets.erase(kMicrosoft);
  }
}

/// CoreML has a GELU of its own, which ONNX Runtime reaches only through the standard operator.
void use_standard_gelu(Document& document) {
  if (!has_node(document, [](const Node* node) { return node->is("Erf"); }) ||
      !raise_opset(document, kOpsetWithGelu)) {
    return;
  }
  fuse_gelu(document);
  edit(document, [](Editor& editor) {
    unfuse_sums(editor);
    for (Node* node : editor.nodes()) {
      if (node->is("Gelu", kMicrosoft)) node->domain.clear();
    }
  });
}

}  // namespace

std::vector<FusionReport> use_standard_ops(Document& document, const Json& parameters,
                                           const Evaluator& evaluate) {
  if (!parameters.empty()) reject_json("it takes no parameters");
  std::vector<FusionReport> reports = standardise(document, evaluate);
  if (reports.empty() && has_node(document, [](const Node* node) { return node->is("Softmax"); })) {
    reports.push_back({.pattern = "attention",
                       .missed = {{"the graph cannot be converted to opset 17",
                                   {document.graph.outputs.at(0).name}}}});
  }
  finish_standard_form(document, evaluate);
  return reports;
}

std::vector<FusionReport> use_coreml_ops(Document& document, const Json& parameters,
                                         const Evaluator& evaluate) {
  if (!parameters.empty()) reject_json("it takes no parameters");
  // CoreML fuses nothing that a user could miss. All that matters is what it does not take.
  if (!standardise(document, evaluate).empty()) {
    use_standard_gelu(document);
    lower_for_coreml(document);
  }
  finish_standard_form(document, evaluate);
  return {check_for_coreml(document)};
}

}  // namespace ortune
