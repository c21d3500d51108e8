#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ortune/tensor.h"

namespace ortune {

/// A value that a call left in its device's memory. Any engine on that device can read it. Copies
/// share it, and none may outlive the engine that made it.
struct DeviceTensor {
  /// The same value, for an input of another name.
  [[nodiscard]] DeviceTensor as(std::string input) const {
    return {std::move(input), type, shape, value};
  }

  std::string name;
  DataType type = DataType::undefined;
  Shape shape;
  std::shared_ptr<void> value;  ///< The OrtValue.
};

using DeviceTensors = std::vector<DeviceTensor>;

/// A call of which only some values cross between the host and the device.
struct DeviceCall {
  Tensors uploads;
  DeviceTensors resident;  ///< The other inputs.
  Tensors downloads;       ///< Outputs by name. Those that have no tensor yet are allocated.
  DeviceTensors kept;      ///< Outputs by name, which stay on the device.
};

}  // namespace ortune
