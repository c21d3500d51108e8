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

/// `parameters` are a text task's Promises: `mask`, and perhaps `pooling` and `tokens`.
std::vector<FusionReport> use_kernels(Document& document, const Json& parameters,
                                      const Evaluator& evaluate);

/// What those parameters let shape inference assume.
Premise premise_of(const Json& parameters);

// Its steps, in order. They keep the names of values, so one Matcher serves them all.
MatchResult take_attention(Matcher& match, Node& node);
MatchResult take_linear(Matcher& match, Node& node);
MatchResult take_norm(Matcher& match, Node& node);
void merge_quantise(Editor& editor, Node& node);
FusionReport pack_sequences(Matcher& match, const Json& parameters);

/// Values by the names of operands.
using Operands = std::map<std::string_view, std::string>;

/// A node of a fused operator. An input that is not given, or is "", becomes an empty constant.
/// Such an output gets a new name.
Node fused_node(Editor& editor, const fused::Signature& op, Operands inputs, Operands outputs,
                fused::Attributes attributes = {});

}  // namespace ortune
