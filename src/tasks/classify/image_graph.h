#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "media/pictures/preprocessing.h"
#include "ortune/graph_info.h"

namespace ortune {

/// How a graph takes pictures and gives classes.
struct ImageGraph {
  /// Nothing unless it takes one batch of pictures, and gives a row of numbers for each.
  static std::optional<ImageGraph> find(const GraphInfo& graph);

  /// Of the input, for `count` pictures.
  [[nodiscard]] Shape shape(std::int64_t count, ImageSize each) const;

  std::string input;
  DataType type = DataType::float32;  ///< Or float16, or uint8.
  bool channels_last = false;
  std::int64_t channels = 3;  ///< Or 1, for grey.
  // Each of these is 0 where the graph leaves it open.
  ImageSize size;
  std::int64_t rows = 0;
  std::int64_t classes = 0;

  std::string output;
  bool may_give_probabilities = false;
};

}  // namespace ortune
