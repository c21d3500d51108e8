#include "graph/narrow_mark.h"

#include <onnx/onnx_pb.h>

namespace ortune {

std::string narrow_mark() {
  onnx::NodeProto node;
  node.set_doc_string(std::string(kNarrowNote));
  return node.SerializeAsString();
}

bool has_narrow_mark(const std::string& rest) {
  onnx::NodeProto node;
  return node.ParseFromString(rest) && node.doc_string() == kNarrowNote;
}

}  // namespace ortune
