#pragma once

// The few functions of cairo that drawing needs. Their ABI has not changed since 1.0, and its
// headers would bring those of X11 and GLib into the build.

#include <array>

#include "io/libraries/system_library.h"

namespace ortune {

struct Cairo {
  static constexpr int kRgb24 =
      1;  ///< A pixel is 32 bits in the machine's order, with red highest.
  static constexpr int kBold = 1;

  struct Surface;
  struct Canvas;
  using Write = int (*)(void* closure, const unsigned char* data, unsigned length);
  /// Its fifth number is how far the text advances.
  using Extents = std::array<double, 6>;

  /// A function, by its name without `cairo_`.
  struct Found {
    template <class Function>
    operator Function*() const {  // NOLINT(misc-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }
    void* address;
  };
  [[nodiscard]] Found find(const std::string& name) const {
    return {library.find(("cairo_" + name).c_str())};
  }

  SystemLibrary library{"cairo", 2, "libcairo2", "cairo", "drawing"};
  Surface* (*surface_for)(unsigned char*, int format, int width, int height,
                          int stride) = find("image_surface_create_for_data");
  int (*write_png)(Surface*, Write, void* closure) = find("surface_write_to_png_stream");
  void (*destroy_surface)(Surface*) = find("surface_destroy");
  const char* (*status_text)(int) = find("status_to_string");
  Canvas* (*create)(Surface*) = find("create");
  void (*destroy)(Canvas*) = find("destroy");
  int (*status)(Canvas*) = find("status");
  void (*set_colour)(Canvas*, double, double, double) = find("set_source_rgb");
  void (*set_line_width)(Canvas*, double) = find("set_line_width");
  void (*rectangle)(Canvas*, double x, double y, double width, double height) = find("rectangle");
  void (*stroke)(Canvas*) = find("stroke");
  void (*fill)(Canvas*) = find("fill");
  void (*move_to)(Canvas*, double, double) = find("move_to");
  void (*select_font)(Canvas*, const char*, int slant, int weight) = find("select_font_face");
  void (*set_font_size)(Canvas*, double) = find("set_font_size");
  void (*text_extents)(Canvas*, const char*, Extents*) = find("text_extents");
  void (*show_text)(Canvas*, const char*) = find("show_text");
};

}  // namespace ortune
