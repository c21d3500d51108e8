#include <webp/demux.h>

#include "io/image/codecs.h"
#include "io/libraries/system_library.h"

namespace ortune {
namespace {

struct LibWebp {
  SystemLibrary library{"webpdemux", 2, "libwebpdemux2", "webp"};
  ORTUNE_IMPORT(library, WebPAnimDecoderDelete);
  ORTUNE_IMPORT(library, WebPAnimDecoderGetNext);
  ORTUNE_IMPORT(library, WebPAnimDecoderNewInternal);
  ORTUNE_IMPORT(library, WebPDemuxDelete);
  ORTUNE_IMPORT(library, WebPDemuxGetChunk);
  ORTUNE_IMPORT(library, WebPDemuxGetI);
  ORTUNE_IMPORT(library, WebPDemuxInternal);
};

}  // namespace

StoredImage decode_webp(std::string_view content, std::string_view name) {
  static const LibWebp webp;
  const WebPData data{reinterpret_cast<const std::uint8_t*>(content.data()), content.size()};
  const auto file = owned_by(webp.WebPDemuxInternal(&data, 0, nullptr, WEBP_DEMUX_ABI_VERSION),
                             webp.WebPDemuxDelete);
  if (!file) throw damaged_image(name, "it is damaged or cut short");
  StoredImage image{allocate_image(webp.WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_HEIGHT),
                                   webp.WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_WIDTH), name)};
  if (WebPChunkIterator exif{}; webp.WebPDemuxGetChunk(file.get(), "EXIF", 1, &exif) != 0) {
    image.orientation =
        exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  }

  // The animation decoder also reads a still image, as a single frame.
  const auto frames =
      owned_by(webp.WebPAnimDecoderNewInternal(&data, nullptr, WEBP_DEMUX_ABI_VERSION),
               webp.WebPAnimDecoderDelete);
  std::uint8_t* rgba = nullptr;
  int time = 0;
  if (!frames || webp.WebPAnimDecoderGetNext(frames.get(), &rgba, &time) == 0) {
    throw damaged_image(name, "its pixels are damaged");
  }
  drop_alpha({rgba, rgba_size(image.pixels)}, image.pixels);
  return image;
}

}  // namespace ortune
