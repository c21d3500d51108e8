#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "io/image/codecs.h"
#include "io/libraries/system_library.h"

namespace ortune {
namespace {

struct LibGif {
  SystemLibrary library{"gif", 7, "libgif7", "giflib"};
  ORTUNE_IMPORT(library, DGifCloseFile);
  ORTUNE_IMPORT(library, DGifExtensionToGCB);
  ORTUNE_IMPORT(library, DGifGetExtension);
  ORTUNE_IMPORT(library, DGifGetExtensionNext);
  ORTUNE_IMPORT(library, DGifGetImageDesc);
  ORTUNE_IMPORT(library, DGifGetLine);
  ORTUNE_IMPORT(library, DGifGetRecordType);
  ORTUNE_IMPORT(library, DGifOpen);
  ORTUNE_IMPORT(library, GifErrorString);
};

/// Reads the first frame, and leaves the others alone.
class GifReader {
 public:
  GifReader(const LibGif& gif, std::string_view content, std::string_view name)
      : gif_(gif), rest_(content), name_(name) {
    int error = 0;
    file_ = gif_.DGifOpen(this, take, &error);
    if (file_ == nullptr) fail(error);
  }
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;
  ~GifReader() { gif_.DGifCloseFile(file_, nullptr); }

  Tensor read() {
    const int transparent = read_extensions();
    check(gif_.DGifGetImageDesc(file_));
    const GifImageDesc& frame = file_->Image;
    const int width = std::max(file_->SWidth, frame.Left + frame.Width);
    const Tensor image =
        allocate_image(std::max(file_->SHeight, frame.Top + frame.Height), width, name_);
    std::vector<GifPixelType> indices(image.size() / 3,
                                      static_cast<GifPixelType>(std::max(transparent, 0)));
    read_frame(indices, width);

    const ColorMapObject* palette = frame.ColorMap == nullptr ? file_->SColorMap : frame.ColorMap;
    std::vector<std::uint8_t> rgba;
    rgba.reserve(rgba_size(image));
    for (const GifPixelType index : indices) {
      GifColorType colour{index, index, index};
      if (palette != nullptr) {
        colour =
            std::cmp_less(index, palette->ColorCount) ? palette->Colors[index] : GifColorType{};
      }
      const std::uint8_t alpha = std::cmp_equal(index, transparent) ? 0 : 255;
      rgba.insert(rgba.end(), {colour.Red, colour.Green, colour.Blue, alpha});
    }
    drop_alpha(rgba, image);
    return image;
  }

 private:
  /// Up to the first frame. Returns its transparent index, or -1.
  int read_extensions() {
    GraphicsControlBlock control{.TransparentColor = NO_TRANSPARENT_COLOR};
    while (true) {
      GifRecordType record = UNDEFINED_RECORD_TYPE;
      check(gif_.DGifGetRecordType(file_, &record));
      if (record == IMAGE_DESC_RECORD_TYPE) return control.TransparentColor;
      if (record != EXTENSION_RECORD_TYPE) throw damaged_image(name_, "it has no frame");
      int code = 0;
      GifByteType* block = nullptr;
      check(gif_.DGifGetExtension(file_, &code, &block));
      if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr) {
        gif_.DGifExtensionToGCB(block[0], block + 1, &control);
      }
      while (block != nullptr) check(gif_.DGifGetExtensionNext(file_, &block));
    }
  }

  void read_frame(std::vector<GifPixelType>& indices, std::ptrdiff_t width) {
    const GifImageDesc& frame = file_->Image;
    if (frame.Width <= 0) throw damaged_image(name_, "its first frame is empty");
    using Passes = std::vector<std::array<int, 2>>;
    const Passes passes = frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}};
    for (const auto& [first, step] : passes) {
      for (int y = first; y < frame.Height; y += step) {
        check(
            gif_.DGifGetLine(file_, &indices[((frame.Top + y) * width) + frame.Left], frame.Width));
      }
    }
  }

  void check(int status) const {
    if (status != GIF_OK) fail(file_->Error);
  }

  [[noreturn]] void fail(int error) const {
    const char* text = gif_.GifErrorString(error);
    if (error == D_GIF_ERR_READ_FAILED) text = "it is cut short";
    throw damaged_image(name_, text == nullptr ? "it is damaged" : text);
  }

  static int take(GifFileType* file, GifByteType* target, int size) {
    std::string_view& rest = static_cast<GifReader*>(file->UserData)->rest_;
    const std::size_t count = rest.copy(reinterpret_cast<char*>(target), size);
    rest.remove_prefix(count);
    return static_cast<int>(count);
  }

  const LibGif& gif_;
  std::string_view rest_;
  std::string_view name_;
  GifFileType* file_ = nullptr;
};

}  // namespace

StoredImage decode_gif(std::string_view content, std::string_view name) {
  static const LibGif gif;
  return {GifReader(gif, content, name).read()};
}

}  // namespace ortune
