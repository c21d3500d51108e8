#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "media/pictures/preprocessing.h"
#include "ortune/graph_info.h"

namespace ortune {

/// How a graph takes pictures.
struct ImageGraph {
  /// Nothing unless one of its inputs is a batch of pictures.
  static std::optional<ImageGraph> find(const GraphInfo& graph);

  /// Of the pixels, for `count` pictures.
  [[nodiscard]] Shape shape(std::int64_t count, ImageSize each) const;
  /// Of every input that pictures give.
  [[nodiscard]] std::map<std::string, Shape> shapes(std::int64_t count, ImageSize each) const;

  std::string input;
  DataType type = DataType::float32;  ///< Or float16, or uint8.
  bool channels_last = false;
  std::int64_t channels = 3;  ///< Or 1, for grey.
  // Each of these is 0 where the graph leaves it open.
  ImageSize size;
  std::int64_t rows = 0;

  std::optional<ValueInfo> mask;   ///< 1 for the picture, and 0 for padding.
  std::optional<ValueInfo> sizes;  ///< The width and height that RT-DETR scales its boxes to.
  bool needs_more = false;         ///< It has a further input, which no picture gives.
};

}  // namespace ortune
