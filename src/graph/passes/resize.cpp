// Vision transformers interpolate their table of positions to the picture's size on every call.

#include <algorithm>
#include <cmath>

#include "graph/passes/match.h"
#include "graph/passes/passes.h"

namespace ortune {
namespace {

/// Whether it is linear in each axis by itself, and leaves an axis alone that keeps its size.
bool is_separable(const Node& resize) {
  const std::string mapping = resize.text("coordinate_transformation_mode", "half_pixel");
  return resize.text("mode", "nearest") == "cubic" && !resize.attributes.contains("axes") &&
         resize.text("keep_aspect_ratio_policy", "stretch") == "stretch" &&
         (mapping == "half_pixel" || mapping == "align_corners");
}

/// The `[1, 1, rows, columns]` matrix that does to one axis what `resize` does: its result for an
/// identity matrix.
std::string matrix_for(const NodeBuilder& make, const Node& resize, std::int64_t axis,
                       std::int64_t size) {
  std::vector<float> identity(size * size);
  for (std::int64_t i = 0; i < size; ++i) identity[i * (size + 1)] = 1;
  const std::string wanted = make.add("Gather", {resize.input("sizes"), make.list({axis})});
  const std::vector<std::string> sizes =
      axis == 2 ? std::vector{make.list({1, 1}), wanted, make.list({size})}
                : std::vector{make.list({1, 1, size}), wanted};
  return make.add("Resize",
                  {make.constant(tensor_of(identity, {1, 1, size, size})), resize.input("roi"),
                   resize.input("scales"), make.add("Concat", sizes, {{"axis", std::int64_t{0}}})},
                  resize.attributes);
}

}  // namespace

void resize_by_products(Document& document) {
  constexpr std::int64_t kFewestChannels = 16;
  constexpr std::int64_t kLongestSide = 128;
  for_each_node(document, [](const Matcher& match, Node& node) {
    if (!node.is("Resize") || !is_separable(node)) return;
    const auto table = match.editor.constant(node.input(), DataType::float32, 4);
    const Sizes sizes = match.facts[node.input("sizes")].elements.value_or(Sizes());
    if (!table || sizes.size() != 4) return;
    const Shape& shape = table->shape();
    const auto [shorter, longer] = std::minmax(shape[2], shape[3]);
    if (!sizes[0].is(shape[0]) || !sizes[1].is(shape[1]) || shape[1] < kFewestChannels ||
        shorter < 2 || longer > kLongestSide ||
        !std::ranges::all_of(table->data<float>(), [](float x) { return std::isfinite(x); })) {
      return;
    }
    const NodeBuilder make{match.editor, node.output()};
    const std::string rows = matrix_for(make, node, 2, shape[2]);
    const std::string columns = matrix_for(make, node, 3, shape[3]);
    match.editor.replace(
        node, {.op = "MatMul", .inputs = {rows, make.add("MatMul", {node.input(), columns})}});
  });
}

}  // namespace ortune
