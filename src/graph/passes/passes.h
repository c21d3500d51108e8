#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "graph/document.h"
#include "graph/shapes/facts.h"
#include "ortune/fusion.h"

// The exact rewrites. Each leaves alone what it does not understand, and finds the most in a graph
// that has been folded. Those that fuse take float32 only.

namespace ortune {

/// Computes what is constant, and removes what changes nothing or is computed twice.
void fold(Document& document, const Evaluator& evaluate, Premise premise = Premise::none);

FusionReport fuse_layer_norm(Document& document);
FusionReport fuse_gelu(Document& document);
FusionReport fuse_attention(Document& document);
/// Gives each head its own copy of fused attention's bias. Before 1.22, ONNX Runtime misreads one
/// that a batch's heads share (onnxruntime#24017).
void spread_attention_bias(Document& document);
/// Removes the biases of fused attention's keys and values.
void drop_attention_biases(Document& document);
/// One MatMul and a Split for three projections of one value.
FusionReport merge_projections(Document& document);
/// Writes ONNX Runtime's `Attention` as a MatMul and `MultiHeadAttention`, so that its weights can
/// be quantised.
void split_attention(Document& document);
/// For a task that feeds an empty KV cache and reads none: removes the cache from the graph.
void drop_cache(Document& document);
/// Keeps the runtime from fusing a residual sum into the normalisation that follows it.
void separate_residuals(Document& document);
/// Writes a bicubic Resize of a constant as two MatMuls, which are many times faster.
void resize_by_products(Document& document);
/// Writes a signal's 1 x 1 convolutions as MatMuls, where they border on a Transpose. Returns
/// whether there were any. It is no step of `fuse`, because saved plans may name those
/// convolutions.
bool pointwise_as_products(Document& document);
/// Writes each LSTM as MatMuls, so that they can be quantised. The graph then takes only one step
/// in a call.
FusionReport unroll_lstm_step(Document& document);
/// Table lookups, their sum and its normalisation as one node.
FusionReport fuse_embedding(Document& document);

/// Adds 128 to signed weights that use all 8 bits, and to their zero points. The products stay the
/// same, and saturate on no processor.
void make_weights_unsigned(Document& document);

/// Declares the shape of each value. Two dimensions get the same name only if they are proved
/// equal: ONNX Runtime reuses buffers by these names, and fails if the sizes then differ.
void note_shapes(Document& document);

/// Gives sizes to named dimensions. Throws Error (`invalid_argument`) for a name that no input has.
void fix_dimensions(Document& document, const std::map<std::string, std::int64_t>& sizes);

}  // namespace ortune
