#pragma once

// The steps of `standard_ops` and `coreml_ops`.

#include <cstdint>

#include "graph/document.h"
#include "ortune/fusion.h"

namespace ortune {

/// Converts the standard operators to this opset, which is at most 20, unless they have a newer
/// one. Returns false, and changes nothing, if some node has no known conversion.
bool raise_opset(Document& document, std::int64_t target);

/// Writes ONNX Runtime's own operators as standard ones, and reports those that stay. It needs
/// opset 17.
FusionReport expand_contrib_operators(Document& document);

/// Leaves only a mask and the softmax between attention's two MatMuls, and reports where more
/// stays. That is the form that TensorRT fuses. It needs opset 13.
FusionReport straighten_attention(Document& document);

/// Replaces the operators that CoreML would leave to the CPU, where others can do their work. It
/// needs opset 13.
void lower_for_coreml(Document& document);

/// The nodes that would split the graph between CoreML and the CPU, once its dimensions are fixed.
FusionReport check_for_coreml(Document& document);

}  // namespace ortune
