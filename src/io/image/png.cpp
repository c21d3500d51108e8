#include <png.h>

#include <cstdio>
#include <new>
#include <vector>

#include "io/image/codecs.h"

namespace ortune {
namespace {

class PngReader {
 public:
  PngReader(std::string_view content, std::string_view name) : rest_(content), guard_{name} {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&state_, &info_, nullptr); }

  StoredImage read() {
    guard_.run([&] {
      state_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, ignore);
      info_ = png_create_info_struct(state_);
    });
    if (info_ == nullptr) throw std::bad_alloc();
    guard_.run([&] {
      png_set_read_fn(state_, this, take);
      png_read_info(state_, info_);
    });
    const std::uint32_t height = png_get_image_height(state_, info_);
    const std::uint32_t width = png_get_image_width(state_, info_);
    const Tensor image = allocate_image(height, width, guard_.name);
    const bool has_alpha = (png_get_color_type(state_, info_) & PNG_COLOR_MASK_ALPHA) != 0 ||
                           png_get_valid(state_, info_, PNG_INFO_tRNS) != 0;
    std::vector<std::uint8_t> rgba(has_alpha ? rgba_size(image) : 0, 0);
    std::uint8_t* pixels = has_alpha ? rgba.data() : image.mutable_data<std::uint8_t>().data();
    const std::size_t stride = std::size_t{width} * (has_alpha ? 4 : 3);
    guard_.run([&] {
      png_set_expand(state_);
      png_set_strip_16(state_);
      png_set_gray_to_rgb(state_);
      const int passes = png_set_interlace_handling(state_);
      png_read_update_info(state_, info_);
      for (int pass = 0; pass < passes; ++pass) {
        for (std::size_t y = 0; y < height; ++y) {
          png_read_row(state_, pixels + (y * stride), nullptr);
        }
      }
    });
    if (has_alpha) drop_alpha(rgba, image);
    // EXIF data may follow the pixels. The pixels are complete, so later errors are ignored.
    guard_.succeeds([&] { png_read_end(state_, info_); });
    return {image, orientation()};
  }

 private:
  [[nodiscard]] int orientation() const {
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(state_, info_, &size, &exif) == 0) return 1;
    return exif_orientation({reinterpret_cast<const char*>(exif), size});
  }

  static void take(png_structp state, png_bytep target, std::size_t size) {
    std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(state))->rest_;
    if (rest.size() < size) png_error(state, "it is cut short");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(target), size));
  }

  [[noreturn]] static void fail(png_structp state, png_const_charp message) {
    auto& self = *static_cast<PngReader*>(png_get_error_ptr(state));
    std::snprintf(self.guard_.problem.data(), self.guard_.problem.size(), "%s", message);
    self.guard_.jump();
  }

  static void ignore(png_structp /*state*/, png_const_charp /*message*/) {}

  std::string_view rest_;
  JumpGuard guard_;
  png_structp state_ = nullptr;
  png_infop info_ = nullptr;
};

}  // namespace

StoredImage decode_png(std::string_view content, std::string_view name) {
  return PngReader(content, name).read();
}

}  // namespace ortune
