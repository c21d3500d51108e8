#include <cstdio>
#include <vector>

// clang-format off
#include <jpeglib.h>  // Needs <cstdio> before it.
#include <jerror.h>
// clang-format on

#include "io/image/codecs.h"

namespace ortune {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
constexpr int kMostScans = 500;  // Real files have about ten, and each costs a pass over the image.

/// CMYK values are stored inverted, as Adobe's programs write them.
void cmyk_to_rgb(std::span<const std::uint8_t> cmyk, std::uint8_t* rgb) {
  for (std::size_t at = 0; at < cmyk.size(); at += 4) {
    for (std::size_t channel = 0; channel < 3; ++channel) {
      *rgb++ = static_cast<std::uint8_t>(((cmyk[at + channel] * cmyk[at + 3]) + 127) / 255);
    }
  }
}

class JpegReader {
 public:
  explicit JpegReader(std::string_view name) : guard_{name} {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = warn;
    progress_.progress_monitor = count_scans;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&state_); }

  StoredImage read(std::string_view content) {
    guard_.run([&] {
      jpeg_create_decompress(&state_);
      state_.progress = &progress_;
      jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(content.data()), content.size());
      jpeg_save_markers(&state_, kExifMarker, 0xFFFF);
      jpeg_read_header(&state_, TRUE);
    });
    StoredImage image{allocate_image(state_.image_height, state_.image_width, guard_.name),
                      orientation()};
    const bool is_cmyk = state_.num_components == 4;
    state_.out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    const std::size_t width = state_.image_width;
    std::vector<std::uint8_t> cmyk(is_cmyk ? width * 4 : 0);
    std::uint8_t* pixels = image.pixels.mutable_data<std::uint8_t>().data();
    guard_.run([&] {
      jpeg_start_decompress(&state_);
      while (state_.output_scanline < state_.output_height) {
        std::uint8_t* row = pixels + (state_.output_scanline * width * 3);
        JSAMPROW target = is_cmyk ? cmyk.data() : row;
        jpeg_read_scanlines(&state_, &target, 1);
        cmyk_to_rgb(cmyk, row);
      }
    });
    return image;
  }

 private:
  [[nodiscard]] int orientation() const {
    for (const auto* marker = state_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(kExifPrefix)) return exif_orientation(data);
    }
    return 1;
  }

  [[noreturn]] static void fail(j_common_ptr state) {
    auto& self = *static_cast<JpegReader*>(state->client_data);
    state->err->format_message(state, self.guard_.problem.data());
    self.guard_.jump();
  }

  /// Treat these warnings as errors, because libjpeg would invent the missing pixels.
  static void warn(j_common_ptr state, int /*level*/) {
    const int code = state->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
        code == JWRN_MUST_RESYNC) {
      fail(state);
    }
  }

  static void count_scans(j_common_ptr state) {
    auto& self = *static_cast<JpegReader*>(state->client_data);
    if (self.state_.input_scan_number <= kMostScans) return;
    std::snprintf(self.guard_.problem.data(), self.guard_.problem.size(), "it has over %d scans",
                  kMostScans);
    self.guard_.jump();
  }

  JumpGuard guard_;
  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
};

}  // namespace

StoredImage decode_jpeg(std::string_view content, std::string_view name) {
  return JpegReader(name).read(content);
}

}  // namespace ortune
