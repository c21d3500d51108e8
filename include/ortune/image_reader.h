#pragma once

// Reads JPEG, PNG, WebP, BMP, TIFF, GIF, HEIC and AVIF files. This is part of `ortune::io`, so a
// program that only runs models loads no codec.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "ortune/export.h"
#include "ortune/tensor.h"

namespace ortune {

/// Larger images are rejected after reading the header, before any pixels are allocated.
inline constexpr std::uint64_t kMostImagePixels = 120'000'000;
inline constexpr std::uint64_t kMostImageFileBytes = 500'000'000;

/// Whether a file has the extension or the signature of a supported image format.
ORTUNE_API bool is_image_file(const std::filesystem::path& path);

/// Reads the first frame or page as uint8 RGB `[height, width, 3]`, with its orientation applied.
/// Colour profiles are ignored, and 16-bit samples become 8-bit. Alpha is dropped, unless that
/// would make the image blank. Errors name the file, or the codec package to install. Thread-safe.
ORTUNE_API Tensor read_image(const std::filesystem::path& path);

/// Like read_image(), for a file's content in memory. Errors call the image `name`.
ORTUNE_API Tensor decode_image(std::span<const std::byte> bytes, std::string_view name = "image");

}  // namespace ortune
