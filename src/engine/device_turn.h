#pragma once

#include "providers/choice.h"

namespace ortune {

/// The right to use one kind of device, among all of the process's engines. Most work shares the
/// device. Some must have it alone: any allocation on another thread breaks the capture of a CUDA
/// graph, and WebGPU's sessions share one command queue that has no lock. A thread that holds a
/// turn may take more, which do not wait.
class DeviceTurn {
 public:
  enum class Use {
    call,
    loading,  ///< Shared like a call, but it may take minutes.
    capture,
  };

  /// It holds nothing if `provider` is null.
  DeviceTurn(const ProviderSpec* provider, Use use);
  DeviceTurn(const DeviceTurn&) = delete;
  DeviceTurn& operator=(const DeviceTurn&) = delete;
  ~DeviceTurn();

  /// Whether a capture would now have to wait for a model to load.
  static bool is_loading(const ProviderSpec& provider);

 private:
  struct Gate;
  static Gate& gate_of(const ProviderSpec& provider);

  Gate* gate_ = nullptr;
  bool alone_ = false;
  bool loading_ = false;
};

}  // namespace ortune
