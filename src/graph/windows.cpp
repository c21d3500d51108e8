#include "graph/windows.h"

namespace ortune {

std::optional<Window> window_of(const Node& node, const Ints& kernel) {
  const std::size_t axes = kernel.size();
  const auto list = [&](const char* name, const Ints& otherwise) {
    const auto* given = node.find<Ints>(name);
    return given == nullptr ? otherwise : *given;
  };
  const Ints strides = list("strides", Ints(axes, 1));
  const Ints dilations = list("dilations", Ints(axes, 1));
  const Ints pads = list("pads", Ints(2 * axes));
  const std::string padding = node.text("auto_pad", "NOTSET");
  const bool same = padding == "SAME_UPPER" || padding == "SAME_LOWER";
  const bool pads_agree =
      padding == "NOTSET" || (pads == Ints(2 * axes) && (same || padding == "VALID"));
  if (axes < 1 || axes > 2 || list("kernel_shape", kernel) != kernel || strides.size() != axes ||
      dilations.size() != axes || pads.size() != 2 * axes || !pads_agree) {
    return std::nullopt;
  }
  const auto side = padding == "SAME_UPPER" ? WindowAxis::kSameUpper : WindowAxis::kSameLower;
  Window window;
  for (std::size_t i = 0; i < axes; ++i) {
    WindowAxis& axis = i + 1 == axes ? window.x : window.y;
    axis = {kernel[i], strides[i], dilations[i], pads[i], pads[i + axes]};
    // Runtimes differ on a padding that comes out negative, unless half of it rounds to 0.
    const bool may_crop = axis.stride > std::max<std::int64_t>(axis.kernel, 2);
    if (!axis.is_valid() || (same && (axis.dilation != 1 || may_crop))) return std::nullopt;
    if (same) axis.same = side;
    if (node.integer("ceil_mode", 0) == 0) continue;
    // Otherwise the last window could start in the padding.
    if (padding != "NOTSET" || axis.after + axis.stride > axis.extent()) return std::nullopt;
    axis.after += axis.stride - 1;
  }
  return window;
}

}  // namespace ortune
