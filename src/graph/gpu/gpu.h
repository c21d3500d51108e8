#pragma once

// The rewrites that write ONNX Runtime's fused operators for a GPU. docs/gpu-graphs.md says why
// each graph has its form. `parameters` are a text task's Promises.

#include "base/json.h"
#include "graph/passes/match.h"

namespace ortune {

/// `gpu_ops`, which follows `fuse`. `fp16` is calibrated without promises, so a node that computes
/// a layer's values must get the same name with and without them.
std::vector<FusionReport> use_gpu_ops(Document& document, const Json& parameters,
                                      const Evaluator& evaluate);
/// `webgpu_ops`: the same without what WebGPU lacks, which is lengths, causal attention and fused
/// embeddings, and without its flash attention.
std::vector<FusionReport> use_webgpu_ops(Document& document, const Json& parameters,
                                         const Evaluator& evaluate);

/// `attention_scores`: each MultiHeadAttention also gives its scores, which keeps WebGPU from using
/// its flash attention. That is wrong on Mesa's software device, the only one it has been tried on.
/// Returns whether that changed any node.
bool ask_for_scores(Document& document);

/// `packed`, which follows `fp16`: the layers compute only real tokens. Only CUDA runs the result.
std::vector<FusionReport> pack_for_cuda(Document& document, const Json& parameters,
                                        const Evaluator& evaluate);

/// `cuda_check` changes nothing. It reports the attention layers that get no fused kernel on some
/// GPU. Its parameter `release` is that of ONNX Runtime, by default the newest.
std::vector<FusionReport> check_cuda_kernels(Document& document, const Json& parameters,
                                             const Evaluator& evaluate);

}  // namespace ortune
