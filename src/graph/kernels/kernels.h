#pragma once

// The `kernels` rewrite, which replaces nodes with ortune's own operators.

#include <map>

#include "base/fused_operators.h"
#include "base/json.h"
#include "graph/passes/match.h"

namespace ortune {

/// Takes the place of the token output in a graph that has been given `pooling`.
inline constexpr const char* kPooledOutput = "ortune_pooled";

/// Whether the graph packs its texts end to end, so that padding costs almost nothing.
bool skips_padding(const GraphInfo& graph);

/// `parameters` are `panel`, the width of the panels that weights are packed in, and a text task's
/// Promises: `mask`, and perhaps `pooling`, `tokens` and `reads_padding`.
std::vector<FusionReport> use_kernels(Document& document, const Json& parameters,
                                      const Evaluator& evaluate);

/// The `int8_conv` rewrite, which comes before `kernels` and does its work on convolutions.
/// `parameters` are `panel` and `layers`: an Int8Convolution for each one to quantise, by its
/// output.
std::vector<FusionReport> use_int8_convolutions(Document& document, const Json& parameters,
                                                const Evaluator& evaluate);

/// The `int16` rewrite, which follows `kernels`: the GEMMs that are still in FP32 compute in INT16.
void use_int16(Document& document);

/// What those parameters let shape inference assume.
Premise premise_of(const Json& parameters);

// Its steps, in order. Each wants a tidy graph.
void unfuse_sums(Editor& editor);
FusionReport take_attention(Editor& editor, Premise premise, const Evaluator& evaluate,
                            std::size_t panel);
std::vector<FusionReport> take_gemms(Editor& editor, Premise premise, std::size_t panel);
FusionReport take_norms(Editor& editor, Premise premise);
void merge_quantise(Editor& editor, Node& node);
FusionReport pack_sequences(Editor& editor, const Json& parameters, const Evaluator& evaluate);
/// `int8` is the `layers` of `int8_conv`, or else null.
FusionReport take_convolutions(Editor& editor, std::size_t panel, const Json& int8);

/// A layer norm or an RMSNorm over the last axis, with constant weights.
struct NormFormula {
  std::string input;
  std::string gain;
  std::string shift;  ///< May be empty.
  float epsilon = 0;
  bool rms = false;
};

/// Nothing unless `node` gives the result of one.
std::optional<NormFormula> match_norm(const Matcher& match, const Node& node);

/// Whether it is a whole norm, and not the last step of a formula.
bool is_norm_operator(const Node& node);
/// Whether it is one of ONNX Runtime's norms of a sum.
bool is_skip_norm(const Node& node);

/// `input + bias + residual`.
struct Summands {
  std::string input;
  std::string bias;  ///< May be empty.
  std::string residual;
};

/// Nothing unless `sum` adds two values of the same shape.
std::optional<Summands> summands_of(const Matcher& match, const Node* sum);

/// Values by the names of operands.
using Operands = std::map<std::string_view, std::string>;

/// A node of a fused operator. An input that is not given, or is "", becomes an empty constant.
/// Such an output gets a new name.
Node fused_node(Editor& editor, const fused::Signature& op, Operands inputs, Operands outputs,
                fused::Attributes attributes = {});

}  // namespace ortune
