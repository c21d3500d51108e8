#include "graph/gpu/gpu.h"
#include "graph/gpu/steps.h"
#include "graph/kernels/kernels.h"
#include "graph/passes/passes.h"

namespace ortune {
namespace {

/// `fuse` writes residual sums as Sum, for the CPU's sake. Add has kernels on more providers.
void sums_as_adds(const Editor& editor) {
  for (Node* node : editor.nodes()) {
    if (node->is("Sum") && node->inputs.size() == 2) node->op = "Add";
  }
}

std::vector<FusionReport> fuse_for_gpu(Document& document, const Json& parameters,
                                       const Evaluator& evaluate, bool for_cuda) {
  constexpr std::int64_t kLeastOpset = 11;  // For Range, and negative axes.
  if (document.opset() < kLeastOpset) return {};
  const Premise promised = premise_of(parameters);
  const Premise premise = std::max(promised, Premise::nothing_empty);
  const std::string mask = parameters.value("mask", "");
  std::vector<FusionReport> reports;
  const auto in_each_scope = [&](const auto& step) {
    edit(document, [&](Editor& editor) { add_report(reports, step(editor)); });
  };

  in_each_scope([&](Editor& editor) { return write_multi_head(editor, premise, for_cuda); });
  fold(document, evaluate, promised);
  // With lengths, the kernels disagree on the results for padding.
  if (!mask.empty() && !parameters.contains("reads_padding")) {
    edit_main(document, [&](Editor& editor) { describe_masks(editor, mask, !for_cuda, evaluate); });
  }
  if (for_cuda) {
    in_each_scope([&](Editor& editor) { return merge_self_attention(editor, premise); });
  }
  in_each_scope([&](Editor& editor) { return fuse_activations(editor, premise); });
  edit(document, [&](Editor& editor) { reshape_gemms(editor, premise); });
  if (!mask.empty()) {
    edit_main(document, [&](Editor& editor) {
      measure_by_mask(editor, mask);
      editor.tidy();
      if (for_cuda) add_report(reports, fuse_text_embedding(editor));
    });
  }
  in_each_scope([&](Editor& editor) { return fuse_skip_norms(editor, premise); });
  edit(document, sums_as_adds);
  fold(document, evaluate, promised);
  return reports;
}

}  // namespace

bool ask_for_scores(Document& document) {
  constexpr std::size_t kScores = 3;
  bool asked = false;
  for_each_node(document, [&](const Matcher& match, Node& node) {
    if (!node.is("MultiHeadAttention", kMicrosoft) || !node.output(kScores).empty()) return;
    const Fact& queries = match.facts[node.input()];
    const DataType type = queries.type;
    const Sizes shape = queries.shape.value_or(Sizes());
    // A decoder's step of one token has another kernel, which is right.
    if (type == DataType::undefined || (shape.size() > 1 && shape[1].is(1))) return;
    asked = true;
    Node changed = node;
    changed.outputs.resize(kScores);
    changed.outputs.push_back(match.editor.unique_name(node.output() + "/scores"));
    // The runtime cannot infer its type.
    match.editor.graph().values.push_back({{.name = changed.outputs.back(), .type = type}});
    match.editor.replace(node, std::move(changed));
  });
  return asked;
}

std::vector<FusionReport> use_gpu_ops(Document& document, const Json& parameters,
                                      const Evaluator& evaluate) {
  return fuse_for_gpu(document, parameters, evaluate, true);
}

std::vector<FusionReport> use_webgpu_ops(Document& document, const Json& parameters,
                                         const Evaluator& evaluate) {
  std::vector<FusionReport> reports = fuse_for_gpu(document, parameters, evaluate, false);
  ask_for_scores(document);
  return reports;
}

}  // namespace ortune
