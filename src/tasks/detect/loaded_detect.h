#pragma once

#include "tasks/detect/detector_outputs.h"

namespace ortune {

class LoadedDetect final : public LoadedPictures {
 public:
  /// `outputs` and `options` are parts of `task`, and the options have the labels settled.
  LoadedDetect(const Context& context, const PictureTask& task, const DetectorOutputs& outputs,
               const DetectOptions& options, const SessionOptions& session);

  [[nodiscard]] std::size_t width() const override { return labels_.size(); }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] Call call(const OptionValues& options) override;
  /// boxes_answer() for the objects down to kScoreSlack under the threshold, and then `candidates`:
  /// numbers that show a change even in a picture with no objects.
  [[nodiscard]] Tensors answer(const SeenPicture& seen) const override;

 private:
  const DetectorOutputs& outputs_;
  const DetectOptions& options_;
};

/// Throws Error (`invalid_argument`) for a limit that is out of range.
void check_limits(const DetectOptions& options);

}  // namespace ortune
