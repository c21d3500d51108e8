#pragma once

#include <csetjmp>
#include <cstdint>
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

/// Throws for a picture beyond kMostImagePixels.
Tensor allocate_image(std::uint32_t height, std::uint32_t width, std::string_view name);

Error damaged_image(std::string_view name, std::string cause);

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
