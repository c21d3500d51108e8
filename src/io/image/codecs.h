#pragma once

#include <csetjmp>
#include <cstdint>
#include <memory>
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

/// The bytes that such a picture takes with alpha.
inline std::size_t rgba_size(const Tensor& image) { return image.size() / 3 * 4; }

Error unreadable_image(std::string_view name, std::string cause, std::string hint);
Error damaged_image(std::string_view name, std::string cause);

template <class T, class Free>
std::unique_ptr<T, Free> owned_by(T* object, Free free) {
  return {object, free};
}

/// Calls into a C library that reports failure by jumping to `escape`, and returns whether it
/// came through. No destructor runs on the way out, so `call` must own nothing.
template <class Call>
bool survives(std::jmp_buf& escape, const Call& call) {
  if (setjmp(escape) != 0) return false;  // NOLINT(modernize-avoid-setjmp-longjmp)
  call();
  return true;
}

[[noreturn]] inline void escape_to(std::jmp_buf& escape) {
  std::longjmp(escape, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
}

}  // namespace ortune
