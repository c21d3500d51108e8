#pragma once

// The steps of `gpu_ops`, in order. Each wants a tidy graph.

#include "graph/passes/match.h"

namespace ortune {

/// Writes what `fuse` left, such as attention with RoPE, as `MultiHeadAttention`.
FusionReport write_multi_head(Editor& editor, Premise premise, bool has_causal);

/// Where a bias only hides what the input `mask` marks as padding, or what is too far from the
/// query, the operator is told that. With `only_bias` it keeps its bias, and loses only its NaN
/// filter.
void describe_masks(Editor& editor, const std::string& mask, bool only_bias,
                    const Evaluator& evaluate);

/// One `Attention` node for three projections of a value and their `MultiHeadAttention`.
FusionReport merge_self_attention(Editor& editor, Premise premise);

/// One node for SiLU, QuickGELU or GELU's tanh approximation.
FusionReport fuse_activations(Editor& editor, Premise premise);
/// A GEMM for each half of a gated layer, and a constant factor after a GEMM moved into it.
void reshape_gemms(Editor& editor, Premise premise);

/// For a text task.
FusionReport fuse_text_embedding(Editor& editor);
FusionReport fuse_skip_norms(Editor& editor, Premise premise);

/// For a text task: reads the batch's sizes from `mask`, so that no value is kept only for those.
void measure_by_mask(Editor& editor, const std::string& mask);

// What they share with `packed`.

/// Each text's number of tokens, as int32.
std::string lengths_of(const NodeBuilder& make, const std::string& mask);

}  // namespace ortune
