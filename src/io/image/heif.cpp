#include <libheif/heif.h>

#include <vector>

#include "io/image/codecs.h"
#include "io/libraries/system_library.h"

namespace ortune {
namespace {

struct LibHeif {
  LibHeif() {
    // Before 1.13, as on Ubuntu 22.04, there are no plugins to load.
    if (!library.has("heif_init")) return;
    ORTUNE_IMPORT(library, heif_init);
    heif_init(nullptr);
  }

  SystemLibrary library{"heif", 1, "libheif1", "libheif"};
  ORTUNE_IMPORT(library, heif_context_alloc);
  ORTUNE_IMPORT(library, heif_context_free);
  ORTUNE_IMPORT(library, heif_context_get_primary_image_handle);
  ORTUNE_IMPORT(library, heif_context_read_from_memory_without_copy);
  ORTUNE_IMPORT(library, heif_decode_image);
  ORTUNE_IMPORT(library, heif_decoding_options_alloc);
  ORTUNE_IMPORT(library, heif_decoding_options_free);
  ORTUNE_IMPORT(library, heif_image_get_height);
  ORTUNE_IMPORT(library, heif_image_get_plane_readonly);
  ORTUNE_IMPORT(library, heif_image_get_width);
  ORTUNE_IMPORT(library, heif_image_handle_get_height);
  ORTUNE_IMPORT(library, heif_image_handle_get_width);
  ORTUNE_IMPORT(library, heif_image_handle_release);
  ORTUNE_IMPORT(library, heif_image_release);
};

}  // namespace

// libheif applies the file's rotation itself. The EXIF orientation only repeats it.
StoredImage decode_heif(std::string_view content, std::string_view name) {
  static const LibHeif heif;
  const auto check = [&](const heif_error& error) {
    if (error.code == heif_error_Ok) return;
    if (error.subcode != heif_suberror_Unsupported_codec &&
        error.code != heif_error_Plugin_loading_error) {
      throw damaged_image(name, error.message);
    }
    throw unreadable_image(name, error.message,
                           "install `libheif-plugin-libde265` for HEIC, or `libheif-plugin-dav1d` "
                           "for AVIF");
  };
  const auto file = owned_by(heif.heif_context_alloc(), heif.heif_context_free);
  check(heif.heif_context_read_from_memory_without_copy(file.get(), content.data(), content.size(),
                                                        nullptr));
  heif_image_handle* found = nullptr;
  check(heif.heif_context_get_primary_image_handle(file.get(), &found));
  const auto primary = owned_by(found, heif.heif_image_handle_release);
  check_image_size(heif.heif_image_handle_get_height(found),
                   heif.heif_image_handle_get_width(found), name);

  const auto options =
      owned_by(heif.heif_decoding_options_alloc(), heif.heif_decoding_options_free);
  options->convert_hdr_to_8bit = 1;
  heif_image* made = nullptr;
  check(heif.heif_decode_image(found, &made, heif_colorspace_RGB, heif_chroma_interleaved_RGBA,
                               options.get()));
  const auto decoded = owned_by(made, heif.heif_image_release);

  const int height = heif.heif_image_get_height(made, heif_channel_interleaved);
  const int width = heif.heif_image_get_width(made, heif_channel_interleaved);
  const Tensor image = allocate_image(height, width, name);
  int stride = 0;
  const std::uint8_t* row =
      heif.heif_image_get_plane_readonly(made, heif_channel_interleaved, &stride);
  std::vector<std::uint8_t> rgba;
  rgba.reserve(rgba_size(image));
  for (int y = 0; y < height; ++y, row += stride) {
    rgba.insert(rgba.end(), row, row + (std::ptrdiff_t{4} * width));
  }
  drop_alpha(rgba, image);
  return {image};
}

}  // namespace ortune
