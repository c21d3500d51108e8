#include "tasks/probabilities.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <set>
#include <string_view>

#include "base/platform/file.h"
#include "base/strings.h"
#include "graph/ops/operator.h"
#include "graph/skeleton.h"
#include "models/model_files.h"

namespace ortune {
namespace {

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
    if (node.input_size() == 0) continue;
    const ops::Operator& op = ops::named(node.op_type());
    if (op.is(ops::kGivesProbabilities) ||
        (op.is(ops::kKeepsProbabilities) && is_known(node.input(0))) ||
        (op.is(ops::kJoinsProbabilities) &&
         std::all_of(node.input().begin(), node.input().end(), is_known))) {
      probabilities.insert(node.output().begin(), node.output().end());
    }
  }
  return is_known(output);
}

}  // namespace ortune
