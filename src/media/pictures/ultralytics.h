#pragma once

#include <optional>
#include <string>
#include <vector>

#include "media/pictures/preprocessing.h"
#include "ortune/graph_info.h"

namespace ortune {

/// What Ultralytics' exporters write into a graph's metadata.
struct Ultralytics {
  /// Nothing for a graph from elsewhere. Throws Error (`invalid_model`) for a damaged entry.
  static std::optional<Ultralytics> of(const GraphInfo& graph);

  /// What its `predict` does to a picture. Its size is 0 if the metadata has none.
  [[nodiscard]] Preprocessing preprocessing() const;

  std::string task;  ///< Such as `detect`, `classify` or `segment`.
  std::vector<std::string> names;
  ImageSize size;
  std::int64_t stride = 32;
  bool is_classic = false;  ///< It is from the YOLOv5 repository, which writes no task.
  bool is_detr = false;     ///< It is Ultralytics' RT-DETR.
  bool names_head = false;  ///< Only newer releases do.
};

}  // namespace ortune
