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

/// WebGPU's flash attention gives wrong results on Mesa's software device, the only one that it has
/// been tried on. A node that also gives its scores gets the plain kernel.
void ask_for_scores(Editor& editor) {
  for (Node* node : editor.nodes()) {
    if (!node->is("MultiHeadAttention", kMicrosoft) || node->outputs.size() > 1) continue;
    Node changed = *node;
    const std::string scores = editor.unique_name(node->output() + "/scores");
    changed.outputs.insert(changed.outputs.end(), {"", "", scores});
    editor.replace(*node, std::move(changed));
    // The runtime cannot infer its type.
    editor.graph().values.push_back({{.name = scores, .type = DataType::float32}});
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

std::vector<FusionReport> use_gpu_ops(Document& document, const Json& parameters,
                                      const Evaluator& evaluate) {
  return fuse_for_gpu(document, parameters, evaluate, true);
}

std::vector<FusionReport> use_webgpu_ops(Document& document, const Json& parameters,
                                         const Evaluator& evaluate) {
  std::vector<FusionReport> reports = fuse_for_gpu(document, parameters, evaluate, false);
  edit(document, ask_for_scores);
  return reports;
}

}  // namespace ortune
