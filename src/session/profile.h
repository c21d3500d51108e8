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
};

/// The nodes of each call, in the order they ran.
std::vector<std::vector<NodeRun>> parse_profile(std::string_view text);

}  // namespace ortune
