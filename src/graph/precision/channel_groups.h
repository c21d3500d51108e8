#pragma once

// Cross-layer equalisation: moving a scale for each channel from activations into weights.

#include <span>
#include <string>
#include <vector>

#include "graph/editor.h"

namespace ortune {

/// Values that share their channels: convolutions write them, and only operators that commute with
/// a positive scale lie between them. A whole stage of a residual network is one group.
struct ChannelGroup {
  std::vector<std::string> values;  ///< In order, so the first names the group.
  std::vector<Node*> writers;       ///< Each is a Convolution,
  std::vector<Node*> readers;       ///< and so is each of these; there is at least one.
  std::size_t channels = 0;
  std::size_t rank = 0;
};

std::vector<ChannelGroup> find_channel_groups(const Editor& editor);

/// Divides each channel of the group's values by its scale. The graph computes what it did.
void equalize(Editor& editor, const ChannelGroup& group, std::span<const float> scales);

}  // namespace ortune
