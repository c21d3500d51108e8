#pragma once

// The image decoders, and what they share.

#include <array>
#include <csetjmp>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "ortune/error.h"
#include "ortune/tensor.h"

namespace ortune {

struct StoredImage {
  Tensor pixels;        ///< uint8 `[height, width, 3]`, as the file stores them.
  int orientation = 1;  ///< As in EXIF.
};

StoredImage decode_jpeg(std::string_view content, std::string_view name);
StoredImage decode_png(std::string_view content, std::string_view name);

// Each of these loads its library on first use, and reads the first frame or page.
StoredImage decode_bmp(std::string_view content, std::string_view name);
StoredImage decode_gif(std::string_view content, std::string_view name);
StoredImage decode_heif(std::string_view content, std::string_view name);  ///< HEIC and AVIF.
StoredImage decode_tiff(std::string_view content, std::string_view name);
StoredImage decode_webp(std::string_view content, std::string_view name);

/// These throw for a picture that is empty, or beyond kMostImagePixels.
void check_image_size(std::uint32_t height, std::uint32_t width, std::string_view name);
Tensor allocate_image(std::uint32_t height, std::uint32_t width, std::string_view name);

/// The size in bytes of the same image as RGBA.
inline std::size_t rgba_size(const Tensor& image) { return image.size() / 3 * 4; }

/// Converts RGBA pixels to RGB by dropping alpha, as Pillow does. That would blank an image whose
/// visible and transparent pixels have mostly the same colour, such as a black drawing on
/// transparent black. Such an image is composited on white instead, or on black if it is light.
void drop_alpha(std::span<const std::uint8_t> rgba, const Tensor& rgb);

inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);

/// The Orientation tag, 1 to 8, of EXIF data, with or without that prefix; 1 if it is absent or
/// cannot be read.
int exif_orientation(std::string_view tiff);

/// Rotates and flips a uint8 `[height, width, 3]` image according to its EXIF orientation.
Tensor upright(const Tensor& stored, int orientation);

Error unreadable_image(std::string_view name, std::string cause, std::string hint);
Error damaged_image(std::string_view name, std::string cause);

template <class T, class Free>
std::unique_ptr<T, Free> owned_by(T* object, Free free) {
  return {object, free};
}

/// Turns the errors of a C library that reports them with longjmp into exceptions.
struct JumpGuard {
  /// Returns false if `call` ended in jump(). A jump runs no destructors, so it must own nothing.
  template <class Call>
  bool succeeds(const Call& call) {
    if (setjmp(target) != 0) return false;  // NOLINT(modernize-avoid-setjmp-longjmp)
    call();
    return true;
  }

  template <class Call>
  void run(const Call& call) {
    if (!succeeds(call)) throw damaged_image(name, problem.data());
  }

  /// For the library's error callback, once it has filled in `problem`.
  [[noreturn]] void jump() {
    std::longjmp(target, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
  }

  std::string_view name;
  std::jmp_buf target{};
  std::array<char, 200> problem{};  ///< libjpeg needs this size (JMSG_LENGTH_MAX).
};

}  // namespace ortune
