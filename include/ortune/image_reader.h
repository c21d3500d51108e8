#pragma once

// JPEG, PNG, WebP, BMP, TIFF, GIF, HEIC and AVIF files. Part of `ortune::io`, so that a program
// that only runs models loads no codec.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "ortune/export.h"
#include "ortune/tensor.h"

namespace ortune {

/// A larger picture is refused from its header, before memory is allocated for it.
inline constexpr std::uint64_t kMostImagePixels = 120'000'000;
inline constexpr std::uint64_t kMostImageFileBytes = 500'000'000;

/// Whether a file is named as one of those, or starts like one.
ORTUNE_API bool is_image_file(const std::filesystem::path& path);

/// A file's first frame or page as uint8 RGB `[height, width, 3]`, turned upright. Colour profiles
/// are left aside, and so is alpha, unless it holds the drawing. 16 bits become 8. Errors name the
/// file, or the package to install. Safe to call from several threads.
ORTUNE_API Tensor read_image(const std::filesystem::path& path);

/// The same for the content of such a file. `name` is for errors.
ORTUNE_API Tensor decode_image(std::span<const std::byte> bytes, std::string_view name = "image");

}  // namespace ortune
