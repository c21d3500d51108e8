#include "graph/integer_operators.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <iterator>

namespace ortune {

std::vector<WeightInputs> weight_inputs(std::string_view op) {
  static constexpr auto kAll = std::to_array<WeightInputs>({
      {"DynamicQuantizeLSTM", 1, 9},
      {"DynamicQuantizeLSTM", 2, 11},
      {"DynamicQuantizeMatMul", 1, 3},
      {"MatMulInteger", 1, 3, 2},
      {"MatMulIntegerToFloat", 1, 5, 4},
      {"QAttention", 1, 7, 6},
      {"QGemm", 3, 5, 2},
      {"QLinearConv", 3, 5, 2},
      {"QLinearMatMul", 3, 5, 2},
  });
  std::vector<WeightInputs> found;
  std::ranges::copy_if(kAll, std::back_inserter(found),
                       [&](const WeightInputs& each) { return each.op == op; });
  return found;
}

std::string narrow_mark() {
  onnx::NodeProto node;
  node.set_doc_string(std::string(kNarrowNote));
  return node.SerializeAsString();
}

}  // namespace ortune
