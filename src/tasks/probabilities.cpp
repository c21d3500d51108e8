#include "tasks/probabilities.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include "base/platform/file.h"
#include "base/strings.h"
#include "graph/skeleton.h"
#include "models/model_files.h"

namespace ortune {
namespace {

constexpr auto kSquashing = std::to_array<std::string_view>(
    {"Sigmoid", "Softmax", "HardSigmoid", "QLinearSigmoid", "QLinearSoftmax"});
/// These move, round or average their first input.
constexpr auto kPassing = std::to_array<std::string_view>(
    {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice",
     "Split", "Gather", "Dropout", "Clip", "QuantizeLinear", "DequantizeLinear", "ReduceMean",
     "ReduceMax"});
/// These do so with all of their inputs.
constexpr auto kJoining = std::to_array<std::string_view>({"Concat", "Mean", "Max", "Min"});

onnx::ModelProto skeleton_of(const ModelFiles& files) {
  const auto skeleton = files.graph.empty()
                            ? strip_tensor_data(text_of(files.graph_bytes))
                            : strip_tensor_data(platform::MappedFile(files.graph).content());
  onnx::ModelProto model;
  if (skeleton && !model.ParseFromString(*skeleton)) model.Clear();
  return model;
}

}  // namespace

bool gives_probabilities(const Model& model, const std::string& output) {
  const onnx::ModelProto skeleton = skeleton_of(ModelAccess::files(model));
  std::set<std::string_view> probabilities;
  const auto is_known = [&](const std::string& value) { return probabilities.contains(value); };
  for (const onnx::NodeProto& node : skeleton.graph().node()) {
    const auto is_among = [&](const auto& ops) {
      return node.input_size() > 0 && std::ranges::count(ops, node.op_type()) > 0;
    };
    if (is_among(kSquashing) || (is_among(kPassing) && is_known(node.input(0))) ||
        (is_among(kJoining) && std::all_of(node.input().begin(), node.input().end(), is_known))) {
      probabilities.insert(node.output().begin(), node.output().end());
    }
  }
  return is_known(output);
}

}  // namespace ortune
