#include "ortune/image_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/files.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "io/image/codecs.h"
#include "io/paths.h"

namespace ortune {
namespace {

using namespace std::string_view_literals;
using ImageDecoder = StoredImage (*)(std::string_view content, std::string_view name);

constexpr std::size_t kSignatureBytes = 64;

/// Videos have the same kind of header, with other brands.
bool is_heif(std::string_view start) {
  if (start.size() < 12 || start.substr(4, 4) != "ftyp") return false;
  const std::string_view brands = start.substr(0, static_cast<unsigned char>(start[3]));
  return contains_any(brands, {"heic", "heix", "mif1", "msf1", "avif", "avis"});
}

/// Selects the decoder by the file's signature, so that no other library sees the content.
ImageDecoder decoder_for(std::string_view content) {
  const std::string_view start = content.substr(0, kSignatureBytes);
  if (start.starts_with("\xFF\xD8\xFF")) return decode_jpeg;
  if (start.starts_with("\x89PNG\r\n\x1A\n")) return decode_png;
  if (start.starts_with("GIF87a") || start.starts_with("GIF89a")) return decode_gif;
  for (const std::string_view mark : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (start.starts_with(mark)) return decode_tiff;
  }
  if (start.size() < 18) return nullptr;
  if (start.starts_with("RIFF") && start.substr(8, 4) == "WEBP") return decode_webp;
  // BMP's second header is under 256 bytes long. Its length tells it from text that starts with
  // "BM".
  if (start.starts_with("BM") && start.substr(15, 3) == "\0\0\0"sv) return decode_bmp;
  return is_heif(start) ? decode_heif : nullptr;
}

ImageDecoder require_decoder(std::string_view content, std::string_view name) {
  if (content.empty()) throw damaged_image(name, "it is empty");
  if (const ImageDecoder decoder = decoder_for(content)) return decoder;
  throw unreadable_image(name, "it is not a JPEG, PNG, WebP, BMP, TIFF, GIF, HEIC or AVIF file",
                         "convert it to one of those");
}

/// These start as TIFF files do, but their first page is a thumbnail, or the sensor's own values.
bool is_camera_raw(const fs::path& path) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".3fr", ".arw", ".cr2", ".dng", ".erf", ".iiq", ".nef", ".nrw", ".pef", ".sr2", ".srw"});
  return std::ranges::count(kExtensions, extension_of(path)) > 0;
}

void check_file_size(std::uint64_t bytes, std::string_view name) {
  if (bytes <= kMostImageFileBytes) return;
  throw unreadable_image(name, fmt::format("it has over {} MB", kMostImageFileBytes / 1'000'000),
                         "scale it down first");
}

}  // namespace

Error unreadable_image(std::string_view name, std::string cause, std::string hint) {
  return {ErrorCode::invalid_input, fmt::format("cannot read the image `{}`", name),
          std::move(cause), std::move(hint)};
}

Error damaged_image(std::string_view name, std::string cause) {
  return unreadable_image(name, std::move(cause), "replace it with an intact copy");
}

void check_image_size(std::uint32_t height, std::uint32_t width, std::string_view name) {
  if (height == 0 || width == 0) throw damaged_image(name, "it has no pixels");
  if (std::uint64_t{height} * width <= kMostImagePixels) return;
  throw unreadable_image(name,
                         fmt::format("it has {} by {} pixels, and the limit is {} million in all",
                                     width, height, kMostImagePixels / 1'000'000),
                         "scale it down first");
}

Tensor allocate_image(std::uint32_t height, std::uint32_t width, std::string_view name) {
  check_image_size(height, width, name);
  return {DataType::uint8, {height, width, 3}};
}

bool is_image_file(const fs::path& path) {
  constexpr auto kExtensions =
      std::to_array<std::string_view>({".avif", ".bmp", ".gif", ".heic", ".heif", ".jpeg", ".jpg",
                                       ".png", ".tif", ".tiff", ".webp"});
  if (std::ranges::count(kExtensions, extension_of(path)) > 0) return true;
  if (is_camera_raw(path)) return false;
  if (!is_file(path)) return false;  // Looking into a pipe would take its first bytes.
  try {
    std::array<char, kSignatureBytes> start{};
    return decoder_for({start.data(), platform::File::open(path).read(start)}) != nullptr;
  } catch (const Error&) {
    return false;
  }
}

Tensor read_image(const fs::path& path) {
  const std::string name = path.string();
  if (is_camera_raw(path)) {
    throw unreadable_image(name, "it is a camera's raw file", "develop it into a JPEG or a TIFF");
  }
  if (is_file(path)) check_file_size(platform::File::open(path).size(), name);
  std::string content;
  for_each_chunk(path, [&](std::string_view chunk) {
    check_file_size(content.size() + chunk.size(), name);
    content += chunk;
    if (content.size() >= kSignatureBytes) require_decoder(content, name);
  });
  return decode_image(bytes_of(content), name);
}

Tensor decode_image(std::span<const std::byte> bytes, std::string_view name) {
  check_file_size(bytes.size(), name);
  const std::string_view content = text_of(bytes);
  const StoredImage image = require_decoder(content, name)(content, name);
  return upright(image.pixels, image.orientation);
}

}  // namespace ortune
