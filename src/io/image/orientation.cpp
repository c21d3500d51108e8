#include <algorithm>
#include <cstdint>

#include "base/endian.h"
#include "io/image/codecs.h"

namespace ortune {

int exif_orientation(std::string_view tiff) {
  constexpr std::uint64_t kOrientationTag = 0x0112;
  constexpr std::uint64_t kEntryBytes = 12;
  if (tiff.starts_with(kExifPrefix)) tiff.remove_prefix(kExifPrefix.size());
  const bool is_big_endian = tiff.starts_with("MM");
  if (!is_big_endian && !tiff.starts_with("II")) return 1;
  const auto number = [&](std::uint64_t at, std::uint64_t bytes) {
    const std::string_view field = at + bytes <= tiff.size() ? tiff.substr(at, bytes) : "";
    return is_big_endian ? big_endian(field) : little_endian(field);
  };
  const std::uint64_t directory = number(4, 4);
  for (std::uint64_t i = 0, entries = number(directory, 2); i < entries; ++i) {
    const std::uint64_t entry = directory + 2 + (i * kEntryBytes);
    if (number(entry, 2) != kOrientationTag) continue;
    const std::uint64_t value = number(entry + 8, 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

Tensor upright(const Tensor& stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  // Which way the stored columns and rows are walked, and whether they change places.
  const bool leftwards = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool upwards = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool transposed = orientation >= 5;

  const std::int64_t height = stored.shape()[0];
  const std::int64_t width = stored.shape()[1];
  const std::int64_t column_step = leftwards ? -3 : 3;
  const std::int64_t row_step = (upwards ? -3 : 3) * width;
  const std::int64_t across = transposed ? row_step : column_step;
  const std::int64_t down = transposed ? column_step : row_step;
  const std::uint8_t* corner =
      stored.data<std::uint8_t>().data() +
      (3 * ((upwards ? (height - 1) * width : 0) + (leftwards ? width - 1 : 0)));

  Tensor result(DataType::uint8, transposed ? Shape{width, height, 3} : stored.shape());
  std::uint8_t* target = result.mutable_data<std::uint8_t>().data();
  const std::int64_t rows = result.shape()[0];
  const std::int64_t columns = result.shape()[1];
  for (std::int64_t y = 0; y < rows; ++y) {
    for (std::int64_t x = 0; x < columns; ++x) {
      target = std::copy_n(corner + (y * down) + (x * across), 3, target);
    }
  }
  return result;
}

}  // namespace ortune
