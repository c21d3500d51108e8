#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ortune/classifier.h"

namespace ortune {

/// What is unset comes from the model's files, or is what its maker's library uses.
struct DetectOptions {
  // As in ClassifyOptions, except that `keep_aspect` pads the picture, and does not crop it.
  std::optional<int> image_size;
  std::optional<bool> keep_aspect;
  std::optional<Resample> resample;
  std::optional<std::array<double, 3>> mean;
  std::optional<std::array<double, 3>> deviation;
  std::optional<bool> bgr;
  std::vector<std::string> labels;

  std::optional<double> threshold;  ///< An object's score must be over it.
  /// For non-maximum suppression: the largest intersection over union of two boxes of one class.
  std::optional<double> max_overlap;
  std::optional<int> max_objects;
};

struct Detection {
  std::size_t index = 0;  ///< Of the class.
  std::string label;      ///< Empty if the model names none.
  float score = 0;
  /// Left, top, right and bottom, in the picture's pixels. A DETR's may reach past its edges.
  std::array<float, 4> box{};
};

/// The objects of one picture, the best first.
using Detections = std::vector<Detection>;

/// Finds objects in pictures, each uint8 RGB `[height, width, 3]` of any size, with a YOLO or one
/// of the DETR family. Cheap to copy, and safe to call from several threads.
class ORTUNE_API Detector {
 public:
  Detector(const Context& context, const Model& model, const DetectOptions& options = {},
           const SessionOptions& session = {});

  [[nodiscard]] Detections detect(const Tensor& image) const;
  /// Runs several pictures at once, which is faster than one by one.
  [[nodiscard]] std::vector<Detections> detect(std::span<const Tensor> images) const;

  /// By the index of their class; empty if the model names none.
  [[nodiscard]] const std::vector<std::string>& labels() const noexcept;
  [[nodiscard]] const Configuration& configuration() const noexcept;
  /// A hash of everything that affects the objects beyond the `exact` tolerance.
  [[nodiscard]] std::string fingerprint() const;

 private:
  std::shared_ptr<LoadedTask> impl_;
};

}  // namespace ortune
