#include "ortune/image_reader.h"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "base/files.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "io/extension.h"
#include "io/image/codecs.h"
#include "io/image/orientation.h"

namespace ortune {
namespace {

constexpr std::string_view kJpegStart = "\xFF\xD8\xFF";
constexpr std::string_view kPngStart = "\x89PNG\r\n\x1A\n";

bool starts_like_image(std::string_view content) {
  return content.starts_with(kJpegStart) || content.starts_with(kPngStart);
}

Error unreadable(std::string_view name, std::string cause, std::string hint) {
  return {ErrorCode::invalid_input, fmt::format("cannot read the image `{}`", name),
          std::move(cause), std::move(hint)};
}

void require_image(std::string_view content, std::string_view name) {
  if (content.empty()) throw damaged_image(name, "it is empty");
  if (starts_like_image(content)) return;
  throw unreadable(name, "it is neither a JPEG nor a PNG", "convert it to one of those");
}

}  // namespace

Error damaged_image(std::string_view name, std::string cause) {
  return unreadable(name, std::move(cause), "replace it with an intact copy");
}

Tensor allocate_image(std::uint32_t height, std::uint32_t width, std::string_view name) {
  if (std::uint64_t{height} * width <= kMostImagePixels) {
    return {DataType::uint8, {height, width, 3}};
  }
  throw unreadable(name,
                   fmt::format("it has {} by {} pixels, and the limit is {} million in all", width,
                               height, kMostImagePixels / 1'000'000),
                   "scale it down first");
}

bool is_image_file(const fs::path& path) {
  const std::string extension = extension_of(path);
  if (extension == ".jpg" || extension == ".jpeg" || extension == ".png") return true;
  if (!is_file(path)) return false;  // Looking into a pipe would take its first bytes.
  try {
    std::array<char, kPngStart.size()> start{};
    return starts_like_image({start.data(), platform::File::open(path).read(start)});
  } catch (const Error&) {
    return false;
  }
}

Tensor read_image(const fs::path& path) {
  const std::string name = path.string();
  const auto check_size = [&](std::uint64_t bytes) {
    if (bytes <= kMostImageFileBytes) return;
    throw unreadable(name, fmt::format("it has over {} MB", kMostImageFileBytes / 1'000'000),
                     "scale it down first");
  };
  if (is_file(path)) check_size(platform::File::open(path).size());
  std::string content;
  for_each_chunk(path, [&](std::string_view chunk) {
    check_size(content.size() + chunk.size());
    content += chunk;
    if (content.size() >= kPngStart.size()) require_image(content, name);
  });
  return decode_image(bytes_of(content), name);
}

Tensor decode_image(std::span<const std::byte> bytes, std::string_view name) {
  const std::string_view content = text_of(bytes);
  require_image(content, name);
  const StoredImage image =
      content.starts_with(kJpegStart) ? decode_jpeg(content, name) : decode_png(content, name);
  return upright(image.pixels, image.orientation);
}

}  // namespace ortune
