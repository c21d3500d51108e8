#include "tasks/classify/image_graph.h"

#include <algorithm>

#include "base/named.h"

namespace ortune {
namespace {

/// `[rows, classes]`, or the same with further axes of length 1.
bool may_hold_classes(const ValueInfo& output) {
  if (output.kind != ValueInfo::Kind::tensor || !is_floating(output.type)) return false;
  if (!output.shape) return true;
  return output.shape->size() >= 2 &&
         std::all_of(output.shape->begin() + 2, output.shape->end(),
                     [](const Dimension& axis) { return axis.size == 1; });
}

const ValueInfo* classes_in(const GraphInfo& graph) {
  if (const ValueInfo* logits = find_named(graph.outputs, "logits")) {
    return may_hold_classes(*logits) ? logits : nullptr;
  }
  const auto found = std::ranges::find_if(graph.outputs, may_hold_classes);
  return found == graph.outputs.end() ? nullptr : &*found;
}

const ValueInfo* pixels_in(const GraphInfo& graph) {
  if (std::ranges::count(graph.inputs, false, &ValueInfo::optional) != 1) return nullptr;
  const ValueInfo& input = *std::ranges::find(graph.inputs, false, &ValueInfo::optional);
  const bool fits = input.kind == ValueInfo::Kind::tensor &&
                    (input.type == DataType::float32 || input.type == DataType::float16 ||
                     input.type == DataType::uint8);
  return fits ? &input : nullptr;
}

}  // namespace

std::optional<ImageGraph> ImageGraph::find(const GraphInfo& graph) {
  const ValueInfo* input = pixels_in(graph);
  const ValueInfo* output = classes_in(graph);
  if (input == nullptr || output == nullptr || !input->shape || input->shape->size() != 4) {
    return std::nullopt;
  }
  const auto axis = [&](std::size_t index) { return (*input->shape)[index].size.value_or(0); };
  const auto counts_channels = [](std::int64_t size) { return size == 1 || size == 3; };
  const bool last = !counts_channels(axis(1)) && counts_channels(axis(3));
  const std::int64_t channels = axis(last ? 3 : 1);
  if (channels != 0 && !counts_channels(channels)) return std::nullopt;
  return ImageGraph{
      .input = input->name,
      .type = input->type,
      .channels_last = last,
      .channels = channels == 0 ? 3 : channels,
      .size = last ? ImageSize{axis(1), axis(2)} : ImageSize{axis(2), axis(3)},
      .rows = axis(0),
      .classes = output->shape ? (*output->shape)[1].size.value_or(0) : 0,
      .output = output->name,
      .may_give_probabilities = output->name != "logits" && graph.operators.contains("Softmax")};
}

Shape ImageGraph::shape(std::int64_t count, ImageSize each) const {
  if (channels_last) return {count, each.height, each.width, channels};
  return {count, channels, each.height, each.width};
}

}  // namespace ortune
