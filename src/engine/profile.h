#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ortune {

/// One execution of one node, as ONNX Runtime's profiler saw it.
struct NodeRun {
  std::string name;
  std::string op;
  std::string provider;  ///< ortune's name for it.
  double seconds = 0;
  std::vector<std::string> types;  ///< Of its inputs, each once.
  /// All that it reads and writes is as small as a shape. The input of a Shape does not count.
  bool shape_sized = false;
  double gap = 0;  ///< Since the node before it ended.
};

struct CallProfile {
  std::vector<NodeRun> nodes;  ///< In the order they ran.
  double seconds = 0;          ///< Of the whole call.
};

std::vector<CallProfile> parse_profile(std::string_view text);

}  // namespace ortune
