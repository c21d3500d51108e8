#include <tiffio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdarg>
#include <cstdio>
#include <vector>

#include "io/image/codecs.h"
#include "io/libraries/system_library.h"

namespace ortune {
namespace {

struct LibTiff {
  SystemLibrary library{"tiff", 6, "libtiff6", "libtiff"};
  ORTUNE_IMPORT(library, TIFFClientOpenExt);
  ORTUNE_IMPORT(library, TIFFClose);
  ORTUNE_IMPORT(library, TIFFGetFieldDefaulted);
  ORTUNE_IMPORT(library, TIFFOpenOptionsAlloc);
  ORTUNE_IMPORT(library, TIFFOpenOptionsFree);
  ORTUNE_IMPORT(library, TIFFOpenOptionsSetErrorHandlerExtR);
  ORTUNE_IMPORT(library, TIFFOpenOptionsSetMaxSingleMemAlloc);
  ORTUNE_IMPORT(library, TIFFOpenOptionsSetWarningHandlerExtR);
  ORTUNE_IMPORT(library, TIFFRGBAImageBegin);
  ORTUNE_IMPORT(library, TIFFRGBAImageEnd);
  ORTUNE_IMPORT(library, TIFFRGBAImageGet);
  ORTUNE_IMPORT(library, TIFFSetField);
};

/// What libtiff reads from, and reports to.
struct TiffClient {
  static TiffClient& of(thandle_t self) { return *static_cast<TiffClient*>(self); }

  static tmsize_t read(thandle_t self, void* target, tmsize_t size) {
    TiffClient& client = of(self);
    if (client.position >= client.content.size()) return 0;
    const std::size_t count =
        client.content.copy(static_cast<char*>(target), size, client.position);
    client.position += count;
    return static_cast<tmsize_t>(count);
  }
  static toff_t seek(thandle_t self, toff_t offset, int whence) {
    const toff_t origin = whence == SEEK_END ? size(self) : of(self).position;
    return of(self).position = offset + (whence == SEEK_SET ? 0 : origin);
  }
  static toff_t size(thandle_t self) { return of(self).content.size(); }
  static int close(thandle_t /*self*/) { return 0; }

  static int keep(TIFF* /*file*/, void* self, const char* /*module*/, const char* format,
                  std::va_list arguments) {
    std::vsnprintf(of(self).problem.data(), of(self).problem.size(), format, arguments);
    return 1;
  }
  static int ignore(TIFF* /*file*/, void* /*self*/, const char* /*module*/, const char* /*format*/,
                    std::va_list /*arguments*/) {
    return 1;
  }

  std::string_view content;
  toff_t position = 0;
  std::array<char, 1024> problem{};  // The size that TIFFRGBAImageBegin() asks for.
};

void undo_premultiplying(std::span<std::uint8_t> rgba) {
  for (std::size_t at = 0; at < rgba.size(); at += 4) {
    const int alpha = rgba[at + 3];
    for (std::uint8_t& colour : rgba.subspan(at, 3)) {
      colour = static_cast<std::uint8_t>(alpha == 0 ? 0 : std::min(255, colour * 255 / alpha));
    }
  }
}

/// Stops libtiff from premultiplying colours by alpha, which would lose them, by declaring that
/// they already are. Returns whether the file's colours really are premultiplied.
bool keep_stored_colours(const LibTiff& tiff, TIFF* file) {
  std::uint16_t count = 0;
  const std::uint16_t* declared = nullptr;
  tiff.TIFFGetFieldDefaulted(file, TIFFTAG_EXTRASAMPLES, &count, &declared);
  if (count == 0 || declared == nullptr) return false;
  if (declared[0] != EXTRASAMPLE_UNASSALPHA) return declared[0] == EXTRASAMPLE_ASSOCALPHA;
  std::vector<std::uint16_t> kinds(declared, declared + count);
  kinds[0] = EXTRASAMPLE_ASSOCALPHA;
  tiff.TIFFSetField(file, TIFFTAG_EXTRASAMPLES, count, kinds.data());
  return false;
}

}  // namespace

StoredImage decode_tiff(std::string_view content, std::string_view name) {
  static_assert(std::endian::native == std::endian::little, "a packed pixel is read as RGBA bytes");
  constexpr tmsize_t kLargestStrip = 500'000'000;
  static const LibTiff tiff;
  TiffClient client{content};
  const auto damaged = [&] {
    return damaged_image(name, client.problem[0] == '\0' ? "it is damaged" : client.problem.data());
  };
  const auto options = owned_by(tiff.TIFFOpenOptionsAlloc(), tiff.TIFFOpenOptionsFree);
  tiff.TIFFOpenOptionsSetErrorHandlerExtR(options.get(), TiffClient::keep, &client);
  tiff.TIFFOpenOptionsSetWarningHandlerExtR(options.get(), TiffClient::ignore, nullptr);
  tiff.TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kLargestStrip);
  const auto file =
      owned_by(tiff.TIFFClientOpenExt("TIFF", "rm", &client, TiffClient::read, TiffClient::read,
                                      TiffClient::seek, TiffClient::close, TiffClient::size,
                                      nullptr, nullptr, options.get()),
               tiff.TIFFClose);
  if (!file) throw damaged();

  constexpr const char* kConvert = "save it with 8 or 16 bits for each of red, green and blue";
  std::uint16_t samples = SAMPLEFORMAT_UINT;
  tiff.TIFFGetFieldDefaulted(file.get(), TIFFTAG_SAMPLEFORMAT, &samples);
  if (samples != SAMPLEFORMAT_UINT && samples != SAMPLEFORMAT_VOID) {
    throw unreadable_image(name, "its samples are signed or floating, and have no set range",
                           kConvert);
  }
  const bool premultiplied = keep_stored_colours(tiff, file.get());
  TIFFRGBAImage page{};
  if (tiff.TIFFRGBAImageBegin(&page, file.get(), 1, client.problem.data()) == 0) {
    throw unreadable_image(name, client.problem.data(), kConvert);
  }
  const auto started = owned_by(&page, tiff.TIFFRGBAImageEnd);
  page.req_orientation = page.orientation;  // libtiff can flip a picture, but cannot turn it.

  const Tensor image = allocate_image(page.height, page.width, name);
  std::vector<std::uint32_t> packed(image.size() / 3);
  client.problem[0] = '\0';
  if (tiff.TIFFRGBAImageGet(&page, packed.data(), page.width, page.height) == 0 ||
      client.problem[0] != '\0') {
    throw damaged();
  }
  const std::span rgba(reinterpret_cast<std::uint8_t*>(packed.data()), rgba_size(image));
  if (premultiplied) undo_premultiplying(rgba);
  drop_alpha(rgba, image);
  return {image, page.orientation};
}

}  // namespace ortune
