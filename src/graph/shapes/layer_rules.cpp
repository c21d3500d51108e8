#include <algorithm>

#include "graph/shapes/rules.h"

namespace ortune {
namespace {

/// How many places a convolution's or a pooling's window takes along the spatial axis `index`.
/// Nothing where the size is open, or where runtimes disagree on the last window.
std::optional<std::int64_t> window_count(const Node& node, const Sizes& image, const Size& kernel,
                                         std::size_t index) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 30U;
  const auto setting = [&](const char* name, std::size_t place, std::int64_t otherwise) {
    const auto* list = node.find<Ints>(name);
    return list != nullptr && place < list->size() ? (*list)[place] : otherwise;
  };
  const std::int64_t size = image[index + 2].factor;
  const std::int64_t width = setting("kernel_shape", index, kernel.is_known() ? kernel.factor : -1);
  const std::int64_t stride = setting("strides", index, 1);
  const std::int64_t dilation = setting("dilations", index, 1);
  const std::int64_t before = setting("pads", index, 0);
  const std::int64_t after = setting("pads", index + image.size() - 2, 0);
  if (!image[index + 2].is_known() || std::min({size, width, stride, dilation}) < 1 ||
      std::min(before, after) < 0 ||
      std::max({size, width, stride, dilation, before, after}) > kLimit) {
    return std::nullopt;
  }
  const auto* automatic = node.find<std::string>("auto_pad");
  const std::string padding = automatic == nullptr ? "NOTSET" : *automatic;
  const bool rounds_up = node.integer("ceil_mode", 0) != 0;
  if (padding.starts_with("SAME")) {
    if (dilation != 1 || rounds_up) return std::nullopt;
    return (size + stride - 1) / stride;
  }
  const std::int64_t room =
      size + (padding == "VALID" ? 0 : before + after) - (((width - 1) * dilation) + 1);
  if (room < 0 || (rounds_up && (room % stride != 0 || after >= width))) return std::nullopt;
  return (room / stride) + 1;
}

/// `weights` is the input that holds a convolution's filters, and 0 for a pooling.
Fact windowed(const Inference& at, std::size_t weights, DataType type) {
  const auto& image = at.input().shape;
  const auto& filters = at.input(weights).shape;
  if (!image || image->size() < 3) return {type};
  Sizes shape = any_shape(at.symbols, image->size());
  shape[0] = image->front();
  if (!filters || filters->size() != image->size()) return {type, shape};
  shape[1] = (*filters)[weights == 0 ? 1 : 0];
  for (std::size_t i = 2; i < shape.size(); ++i) {
    const auto count =
        at.node.op.starts_with("Global") ? 1 : window_count(at.node, *image, (*filters)[i], i - 2);
    if (count) shape[i] = {*count};
  }
  return {type, shape};
}

std::optional<Fact> with_padding(const Inference& at) {
  const Fact& input = at.input();
  const auto pads = list_of(at.facts, at.node, "pads", 1);
  if (!input.shape || !pads || !at.node.input(3).empty() || std::ssize(*pads) != 2 * input.rank() ||
      std::ranges::any_of(*pads, [](std::int64_t each) { return each < 0; })) {
    return std::nullopt;
  }
  Sizes shape = *input.shape;
  for (std::size_t i = 0; i < pads->size(); ++i) {
    Size& size = shape[i % shape.size()];
    size = at.symbols.sum(size, {(*pads)[i]});
  }
  return Fact{input.type, shape};
}

}  // namespace

std::optional<Fact> infer_layer(const Inference& at) {
  const Node& node = at.node;
  const DataType type = at.input().type;
  if (node.is("Conv")) return windowed(at, 1, type);
  if (node.is("ConvInteger")) return windowed(at, 1, DataType::int32);
  if (node.is("QLinearConv")) return windowed(at, 3, at.input(7).type);
  if (node.is_any({"AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool"})) {
    return windowed(at, 0, type);
  }
  return node.is("Pad") ? with_padding(at) : std::nullopt;
}

}  // namespace ortune
