#include "ortune/shape_ranges.h"

#include <fmt/format.h>

#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {
namespace {

std::optional<Shape> sizes_in(std::string_view text, char separator) {
  Shape sizes;
  for (const std::string& part : split(text, separator)) {
    const auto size = parse_integer<std::int64_t>(trim(part));
    if (!size || *size < 0) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

}  // namespace

DimensionRange parse_range(std::string_view text) {
  const auto sizes = sizes_in(text, ':');
  if (sizes && sizes->size() <= 3) {
    const DimensionRange range{sizes->front(), (*sizes)[sizes->size() / 2], sizes->back()};
    if (range.min <= range.opt && range.opt <= range.max) return range;
  }
  throw Error(ErrorCode::invalid_argument, "the range of a dimension is not valid",
              fmt::format("it is `{}`", text),
              "write MIN:OPT:MAX in rising order, such as `1:8:64`, or one size");
}

Shape parse_shape(std::string_view text) {
  if (text == "[]") return {};
  const bool listed = text.starts_with('[') && text.ends_with(']');
  if (auto sizes = listed ? sizes_in(text.substr(1, text.size() - 2), ',') : sizes_in(text, 'x')) {
    return *sizes;
  }
  throw Error(ErrorCode::invalid_argument, "a shape is not valid", fmt::format("it is `{}`", text),
              "write it as `1x3x224x224` or `[1,3,224,224]`");
}

}  // namespace ortune
