#pragma once

// The `kernels` rewrite, which hands a graph's work to ortune's own operators.

#include "base/json.h"
#include "graph/passes/match.h"

namespace ortune {

/// Takes the place of the token output in a graph that has been given `pooling`.
inline constexpr const char* kPooledOutput = "ortune_pooled";

/// `parameters` are a text task's promises. With `mask`, all inputs have one shape, and that one
/// tells padding, whose results nobody reads. `pooling`, `mean` or `max`, is all that becomes of
/// the output `tokens`.
void use_kernels(Document& document, const Json& parameters, const Evaluator& evaluate);

/// What those parameters let `fuse` take for granted.
Premise premise_of(const Json& parameters);

// Its steps, in order. They keep the names of values, so one Matcher serves them all.
void take_attention(Matcher& match, Node& node);
void take_linear(Matcher& match, Node& node);
void take_norm(Matcher& match, Node& node);
void merge_quantise(Matcher& match, Node& node);
void pack_sequences(Matcher& match, const Json& parameters);

/// What the operators take for an input that is left out.
std::string no_operand(Editor& editor, DataType type = DataType::float32);

}  // namespace ortune
