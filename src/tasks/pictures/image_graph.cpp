#include "tasks/pictures/image_graph.h"

#include <algorithm>

#include "base/named.h"

namespace ortune {
namespace {

bool has_rank(const ValueInfo& input, std::size_t rank) {
  return input.kind == ValueInfo::Kind::tensor && input.shape && input.shape->size() == rank;
}

std::optional<ImageGraph> as_pixels(const ValueInfo& input) {
  if (!has_rank(input, 4) || input.optional || !input.shape ||
      (input.type != DataType::float32 && input.type != DataType::float16 &&
       input.type != DataType::uint8)) {
    return std::nullopt;
  }
  const auto axis = [&shape = *input.shape](std::size_t index) {
    return shape[index].size.value_or(0);
  };
  const auto counts_channels = [](std::int64_t size) { return size == 1 || size == 3; };
  const bool last = !counts_channels(axis(1)) && counts_channels(axis(3));
  const std::int64_t channels = axis(last ? 3 : 1);
  if (channels != 0 && !counts_channels(channels)) return std::nullopt;
  return ImageGraph{.input = input.name,
                    .type = input.type,
                    .channels_last = last,
                    .channels = channels == 0 ? 3 : channels,
                    .size = last ? ImageSize{axis(1), axis(2)} : ImageSize{axis(2), axis(3)},
                    .rows = axis(0)};
}

}  // namespace

std::optional<ImageGraph> ImageGraph::find(const GraphInfo& graph) {
  const ValueInfo* named = find_named(graph.inputs, "pixel_values");
  std::optional<ImageGraph> found = named != nullptr ? as_pixels(*named) : std::nullopt;
  for (const ValueInfo& input : graph.inputs) {
    if (!found) found = as_pixels(input);
  }
  if (!found) return found;
  for (const ValueInfo& input : graph.inputs) {
    const bool is_integer = input.type == DataType::int64 || input.type == DataType::int32;
    if (is_integer && input.name == "pixel_mask" && has_rank(input, 3)) {
      found->mask = input;
    } else if (is_integer && input.name == "orig_target_sizes" && has_rank(input, 2)) {
      found->sizes = input;
    } else if (input.name != found->input && !input.optional) {
      found->needs_more = true;
    }
  }
  return found;
}

Shape ImageGraph::shape(std::int64_t count, ImageSize each) const {
  if (channels_last) return {count, each.height, each.width, channels};
  return {count, channels, each.height, each.width};
}

std::map<std::string, Shape> ImageGraph::shapes(std::int64_t count, ImageSize each) const {
  std::map<std::string, Shape> all{{input, shape(count, each)}};
  if (mask && mask->shape) {
    // Some exports fix its size, whatever the picture's, and stretch it themselves.
    all[mask->name] = {count, (*mask->shape)[1].size.value_or(each.height),
                       (*mask->shape)[2].size.value_or(each.width)};
  }
  if (sizes) all[sizes->name] = {count, 2};
  return all;
}

}  // namespace ortune
