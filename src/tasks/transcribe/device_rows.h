#pragma once

#include <map>
#include <memory>

#include "tasks/transcribe/module_loading.h"

namespace ortune {

/// Joins and picks rows of values that are on a device, with graphs of one node. Safe to call from
/// several threads.
class DeviceRows {
 public:
  enum class Move { join, take, transpose };
  using Use = std::pair<Move, DataType>;

  /// Loads the graphs for `uses` now, while the device still has memory.
  DeviceRows(const RoleLoader& loader, std::initializer_list<Use> uses);

  /// Concatenates one or more values along their first axis.
  [[nodiscard]] DeviceTensor join(DeviceTensors pieces) const;
  /// The given rows of `value`, in that order.
  [[nodiscard]] DeviceTensor take(const DeviceTensor& value,
                                  const std::vector<std::int32_t>& rows) const;
  /// `[1, width, frames]` as `[frames, width, 1]`.
  [[nodiscard]] DeviceTensor transposed(const DeviceTensor& value) const;
  [[nodiscard]] DeviceTensor transposed(const Tensor& value) const;

 private:
  [[nodiscard]] DeviceTensor run(Use use, DeviceCall call) const;

  std::map<Use, std::unique_ptr<Engine>> engines_;
};

}  // namespace ortune
