#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "tasks/transcribe/module_loading.h"

namespace ortune {

/// Joins and picks rows of values that are on a device, with graphs of one node. Safe to call from
/// several threads.
class DeviceRows {
 public:
  explicit DeviceRows(const RoleLoader& loader);

  /// Concatenates one or more values along their first axis.
  [[nodiscard]] DeviceTensor join(DeviceTensors pieces) const;
  /// The given rows of `value`, in that order.
  [[nodiscard]] DeviceTensor take(const DeviceTensor& value,
                                  const std::vector<std::int32_t>& rows) const;
  /// `[1, width, frames]` as `[frames, width, 1]`.
  [[nodiscard]] DeviceTensor transposed(const DeviceTensor& value) const;
  [[nodiscard]] DeviceTensor transposed(const Tensor& value) const;

 private:
  [[nodiscard]] DeviceTensor run(Node node, DeviceCall call) const;

  Context context_;
  Runtime runtime_;
  EngineOptions options_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<std::string, DataType>, std::unique_ptr<Engine>> engines_;
};

}  // namespace ortune
