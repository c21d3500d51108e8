#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ortune {

/// One execution of one node, as ONNX Runtime's profiler saw it.
struct NodeRun {
  std::string name;
  std::string op;
  std::string provider;  ///< ortune's name for the provider.
  double seconds = 0;
  std::vector<std::string> types;  ///< The distinct element types of its inputs.
  /// Its inputs and outputs are all as small as a shape. Always true for Shape and Size nodes.
  bool shape_sized = false;
  double gap = 0;           ///< Seconds since the previous node ended.
  std::uint64_t bytes = 0;  ///< Of its outputs.
};

struct CallProfile {
  std::vector<NodeRun> nodes;  ///< In the order they ran.
  double seconds = 0;          ///< The duration of the whole call.
};

std::vector<CallProfile> parse_profile(std::string_view text);

}  // namespace ortune
