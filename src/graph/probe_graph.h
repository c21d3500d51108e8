#pragma once

#include <cstddef>
#include <vector>

#include "ortune/tensor.h"

namespace ortune {

/// A Conv and a MatMul, which together load every library of a provider. The numbers are small
/// integers, so that any precision gives the same results.
struct ProbeGraph {
  std::vector<std::byte> model;
  Tensors inputs;
  Tensors expected;  ///< Computed without ONNX Runtime.
};

ProbeGraph make_probe_graph();

}  // namespace ortune
